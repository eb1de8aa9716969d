//! Gives the model the library's own source, with loom's primitives and switches for seeded faults.

use std::{env, fs, path::Path};

const MODULES: [&str; 6] = [
    "gate",
    "publisher",
    "pending",
    "clock",
    "transport/bell",
    "transport/mailbox",
];

/// Each is applied wherever it fits, and must fit somewhere.
const EDITS: [(&str, &str); 11] = [
    ("use std::", "use crate::primitives::"),
    ("use parking_lot::", "use crate::primitives::"),
    (
        "thread_local! {",
        "use crate::primitives::LocalCell as _; loom::thread_local! {",
    ),
    (
        "const { RefCell::new(Role::Ordinary) }",
        "RefCell::new(Role::Ordinary)",
    ),
    ("rclrs::", "crate::surroundings::"),
    ("use rosidl_runtime_rs::", "use crate::surroundings::"),
    ("use ros_env::", "use crate::surroundings::"),
    ("mod linger;", "use crate::surroundings::linger;"),
    (
        "drop(self.outlet.lock());",
        "if !crate::is_seeded() { drop(self.outlet.lock()); }",
    ),
    (
        "self.queued.swap(false, Ordering::AcqRel);",
        "if !crate::is_seeded() { self.queued.swap(false, Ordering::AcqRel); }",
    ),
    (
        "simulated.now.load(SeqCst) < deadline",
        "crate::is_seeded() || simulated.now.load(SeqCst) < deadline",
    ),
];

fn main() {
    let mut source = String::new();
    for module in MODULES {
        let path = format!("../../rclrs_lifecycle/src/{module}.rs");
        println!("cargo::rerun-if-changed={path}");
        let name = module.trim_start_matches("transport/");
        source += &format!("mod {name} {{\n{}}}\n", fs::read_to_string(path).unwrap());
    }
    for (from, to) in EDITS {
        assert!(source.contains(from), "the library no longer has `{from}`");
        source = source.replace(from, to);
    }
    fs::write(
        Path::new(&env::var("OUT_DIR").unwrap()).join("library.rs"),
        source,
    )
    .unwrap();
}
