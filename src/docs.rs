//! Makes `cargo test` compile and run the Rust code in the manual.

macro_rules! pages {
    ($($name:ident: $path:literal,)*) => {$(
        #[doc = include_str!(concat!("../", $path))]
        mod $name {}
    )*};
}

pages! {
    readme: "README.md",
}
