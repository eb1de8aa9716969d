// The trait impls of generated types. rust_bindings.py puts this at the top of each module, with
// the package's name filled in.

#[allow(dead_code, reason = "only modules with nested messages call it")]
fn to_rmw<M: rosidl_runtime_rs::Message>(message: &M) -> M::RmwMsg {
    M::into_rmw_message(std::borrow::Cow::Borrowed(message)).into_owned()
}

macro_rules! get_type_support {
    ($name:ident, $kind:literal, $what:literal) => {
        fn get_type_support() -> *const std::ffi::c_void {
            #[link(name = "PACKAGE__rosidl_typesupport_c")]
            extern "C" {
                #[link_name = concat!("rosidl_typesupport_c__get_", $what, "_type_support_handle__PACKAGE__", $kind, "__", stringify!($name))]
                fn handle() -> *const std::ffi::c_void;
            }
            // SAFETY: it takes nothing and returns the address of a static.
            unsafe { handle() }
        }
    };
}

macro_rules! message {
    ($name:ident, $msg:ident, $($field:ident: $there:expr, $back:expr;)*) => {
        impl Default for $name {
            fn default() -> Self {
                rosidl_runtime_rs::Message::from_rmw_message(rmw::$name::default())
            }
        }

        impl rosidl_runtime_rs::Message for $name {
            type RmwMsg = rmw::$name;

            fn into_rmw_message($msg: std::borrow::Cow<'_, Self>) -> std::borrow::Cow<'_, rmw::$name> {
                std::borrow::Cow::Owned(rmw::$name { $($field: $there),* })
            }

            fn from_rmw_message($msg: rmw::$name) -> Self {
                Self { $($field: $back),* }
            }
        }
    };
}

macro_rules! rmw_message {
    ($name:ident, $kind:literal) => {
        const _: () = {
            use rosidl_runtime_rs::Sequence;
            use std::borrow::Cow;

            #[link(name = "PACKAGE__rosidl_generator_c")]
            extern "C" {
                #[link_name = concat!("PACKAGE__", $kind, "__", stringify!($name), "__init")]
                fn init(message: *mut $name) -> bool;
                #[link_name = concat!("PACKAGE__", $kind, "__", stringify!($name), "__Sequence__init")]
                fn init_all(items: *mut Sequence<$name>, size: usize) -> bool;
                #[link_name = concat!("PACKAGE__", $kind, "__", stringify!($name), "__Sequence__fini")]
                fn free_all(items: *mut Sequence<$name>);
                #[link_name = concat!("PACKAGE__", $kind, "__", stringify!($name), "__Sequence__copy")]
                fn copy_all(from: *const Sequence<$name>, to: *mut Sequence<$name>) -> bool;
            }

            impl Default for $name {
                fn default() -> Self {
                    // SAFETY: the fields are numbers and nullable pointers, so zero is valid, and
                    // it is what `init` expects.
                    let mut message = unsafe { std::mem::zeroed() };
                    // SAFETY: the struct has the layout of the C one.
                    assert!(unsafe { init(&mut message) }, "no memory for a message");
                    message
                }
            }

            // SAFETY (each call): `Sequence` has the C layout and the references are valid.
            impl rosidl_runtime_rs::SequenceAlloc for $name {
                fn sequence_init(items: &mut Sequence<Self>, size: usize) -> bool {
                    unsafe { init_all(items, size) }
                }

                fn sequence_fini(items: &mut Sequence<Self>) {
                    unsafe { free_all(items) }
                }

                fn sequence_copy(from: &Sequence<Self>, to: &mut Sequence<Self>) -> bool {
                    unsafe { copy_all(from, to) }
                }
            }

            impl rosidl_runtime_rs::Message for $name {
                type RmwMsg = Self;

                fn into_rmw_message(message: Cow<'_, Self>) -> Cow<'_, Self> {
                    message
                }

                fn from_rmw_message(message: Self) -> Self {
                    message
                }
            }

            impl rosidl_runtime_rs::RmwMessage for $name {
                const TYPE_NAME: &'static str = concat!("PACKAGE/", $kind, "/", stringify!($name));

                get_type_support!($name, $kind, "message");
            }
        };
    };
}

#[allow(unused_macros, reason = "a msg module has no services")]
macro_rules! service {
    ($name:ident, $request:ident, $response:ident, $kind:literal) => {
        #[allow(non_camel_case_types, reason = "ROS chooses the name")]
        pub struct $name;

        impl rosidl_runtime_rs::Service for $name {
            type Request = $request;
            type Response = $response;

            get_type_support!($name, $kind, "service");
        }
    };
}

#[allow(unused_macros, reason = "only an action module has actions")]
macro_rules! action {
    ($name:ident, $goal:ident, $result:ident, $feedback:ident, $update:ident, $send:ident, $get:ident, $kind:literal) => {
        pub struct $name;

        const _: () = {
            use rosidl_runtime_rs::{RmwGoalRequest, RmwGoalResponse, RmwResultRequest, RmwResultResponse};
            use unique_identifier_msgs::msg::rmw::UUID;

            impl rosidl_runtime_rs::Action for $name {
                type Goal = $goal;
                type Result = $result;
                type Feedback = $feedback;
                type FeedbackMessage = $update;
                type SendGoalService = $send;
                type CancelGoalService = action_msgs::srv::rmw::CancelGoal;
                type GetResultService = $get;

                get_type_support!($name, $kind, "action");

                fn create_goal_request(id: &[u8; 16], goal: rmw::$goal) -> RmwGoalRequest<Self> {
                    RmwGoalRequest::<Self> { goal_id: UUID { uuid: *id }, goal }
                }

                fn split_goal_request(request: RmwGoalRequest<Self>) -> ([u8; 16], rmw::$goal) {
                    (request.goal_id.uuid, request.goal)
                }

                fn create_goal_response(accepted: bool, (sec, nanosec): (i32, u32)) -> RmwGoalResponse<Self> {
                    let stamp = builtin_interfaces::msg::rmw::Time { sec, nanosec };
                    RmwGoalResponse::<Self> { accepted, stamp }
                }

                fn get_goal_response_accepted(response: &RmwGoalResponse<Self>) -> bool {
                    response.accepted
                }

                fn get_goal_response_stamp(response: &RmwGoalResponse<Self>) -> (i32, u32) {
                    (response.stamp.sec, response.stamp.nanosec)
                }

                fn create_feedback_message(id: &[u8; 16], feedback: rmw::$feedback) -> rmw::$update {
                    rmw::$update { goal_id: UUID { uuid: *id }, feedback }
                }

                fn split_feedback_message(update: rmw::$update) -> ([u8; 16], rmw::$feedback) {
                    (update.goal_id.uuid, update.feedback)
                }

                fn create_result_request(id: &[u8; 16]) -> RmwResultRequest<Self> {
                    RmwResultRequest::<Self> { goal_id: UUID { uuid: *id } }
                }

                fn get_result_request_uuid(request: &RmwResultRequest<Self>) -> &[u8; 16] {
                    &request.goal_id.uuid
                }

                fn create_result_response(status: i8, result: rmw::$result) -> RmwResultResponse<Self> {
                    RmwResultResponse::<Self> { status, result }
                }

                fn split_result_response(response: RmwResultResponse<Self>) -> (i8, rmw::$result) {
                    (response.status, response.result)
                }
            }
        };
    };
}
