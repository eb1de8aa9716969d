//! Makes `cargo test` compile and run the Rust code in the manual.

macro_rules! pages {
    ($($name:ident: $path:literal,)*) => {$(
        #[doc = include_str!(concat!("../", $path))]
        mod $name {}
    )*};
}

pages! {
    actions: "docs/actions.md",
    bond: "docs/bond.md",
    parameters: "docs/parameters.md",
    manager: "docs/manager.md",
    from_nav2: "docs/from-nav2.md",
    states_and_hooks: "docs/states-and-hooks.md",
    testing: "docs/testing.md",
    tutorial: "docs/tutorial.md",
    readme: "README.md",
    processes: "docs/processes.md",
    qos: "docs/qos.md",
    services: "docs/services.md",
}
