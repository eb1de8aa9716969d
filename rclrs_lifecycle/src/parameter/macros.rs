//! Short ways to write an enum or a struct that parameters can hold.

/// Defines an enum that a parameter holds as one of a few words.
///
/// It derives `Clone`, `Copy`, `Debug`, `PartialEq` and `Eq`. Any other word is refused with the
/// list of choices.
///
/// ```
/// rclrs_lifecycle::parameter_enum! {
///     /// Where the smoother learns its present velocity.
///     pub enum Feedback {
///         OpenLoop = "OPEN_LOOP",
///         ClosedLoop = "CLOSED_LOOP",
///     }
/// }
/// ```
#[macro_export]
macro_rules! parameter_enum {
    (
        $(#[$meta:meta])*
        $visibility:vis enum $name:ident {
            $($(#[$variant_meta:meta])* $variant:ident = $word:literal),+ $(,)?
        }
    ) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        $(#[$meta])*
        $visibility enum $name {
            $($(#[$variant_meta])* $variant),+
        }

        $crate::parameter_enum!(@impl $name { $($variant = $word),+ });
    };
    (@impl $name:ty { $($(#[$condition:meta])? $variant:ident = $word:literal),+ }) => {
        impl $crate::ParameterType for $name {
            const KIND: $crate::ParameterKind = $crate::ParameterKind::String;

            fn expected() -> ::std::string::String {
                ::std::format!("one of {:?}", [$($(#[$condition])? $word),+])
            }

            fn from_value(value: &$crate::ParameterValue) -> ::std::option::Option<Self> {
                match value {
                    $($(#[$condition])? $crate::ParameterValue::String(word) if word == $word => Some(Self::$variant),)+
                    _ => None,
                }
            }

            fn to_value(&self) -> $crate::ParameterValue {
                match self {
                    $($(#[$condition])? Self::$variant => $word.into()),+
                }
            }
        }
    };
}

/// Defines a struct whose fields are parameters, and its [`ParameterStruct`](crate::ParameterStruct).
///
/// A field's doc comment is its description, and a field with no default is required.
/// `#[parameter(..)]` takes the methods of [`IntoParameterOptions`](crate::IntoParameterOptions).
/// A `validate` function may follow the struct. The struct derives `Clone`.
///
/// ```
/// rclrs_lifecycle::parameter_struct! {
///     #[derive(Debug)]
///     pub struct Limits {
///         /// The lowest speed, in m/s.
///         #[parameter(range(0.0..=2.0))]
///         pub min_speed: f64 = 0.1,
///         /// The highest speed, in m/s.
///         #[parameter(positive)]
///         pub max_speed: f64 = 0.5,
///         #[parameter(read_only)]
///         pub frame: String = "base_link",
///         pub wheel_radius: f64,
///     }
///
///     fn validate(&self) -> Result<(), String> {
///         if self.min_speed > self.max_speed {
///             return Err(format!("min_speed {} is above max_speed", self.min_speed));
///         }
///         Ok(())
///     }
/// }
/// ```
#[macro_export]
macro_rules! parameter_struct {
    (
        $(#[$meta:meta])*
        $visibility:vis struct $name:ident {
            $(
                $(#[doc = $doc:literal])*
                $(#[parameter($($option:ident $(($argument:expr))?),+)])?
                $field_visibility:vis $field:ident: $type:ty $(= $default:expr)?
            ),+ $(,)?
        }
        $($validate:item)?
    ) => {
        #[derive(Clone)]
        $(#[$meta])*
        $visibility struct $name {
            $($(#[doc = $doc])* $field_visibility $field: $type),+
        }

        impl $crate::ParameterStruct for $name {
            fn read(
                fields: &mut $crate::ParameterFields<'_>,
            ) -> ::std::result::Result<Self, $crate::ParameterError> {
                Ok(Self {$(
                    $field: {
                        let options = $crate::IntoParameterOptions::<$type>::description(
                            ::std::stringify!($field).trim_start_matches("r#"),
                            ::std::concat!($($doc),*),
                        );
                        $($(
                            let options =
                                $crate::IntoParameterOptions::$option(options $(, $argument)?);
                        )+)?
                        $crate::parameter_struct!(@read fields, options $(, $default)?)?
                    }
                ),+})
            }

            $($validate)?
        }
    };
    (@read $fields:ident, $options:ident) => {
        $fields.required($options)
    };
    (@read $fields:ident, $options:ident, $default:expr) => {
        $fields.get($options, $default)
    };
}
