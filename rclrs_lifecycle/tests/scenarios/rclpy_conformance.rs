//! An rclpy client cannot tell our node from rclpy's own.

use rclrs_lifecycle::prelude::*;

use crate::{
    scripted::{Script, Scripted},
    support::{Domain, Process, PATIENCE},
};

/// The script's walks, by name, with the hooks that fail or err on each. It runs the same on its own nodes.
const WALKS: [(&str, &[(&str, &str)]); 11] = [
    ("plain", &[]),
    ("shutdown_inactive", &[]),
    ("shutdown_active", &[]),
    ("configure_fails", &[("configure", "failure")]),
    ("activate_fails", &[("activate", "failure")]),
    ("deactivate_fails", &[("deactivate", "failure")]),
    (
        "cleanup_fails",
        &[("cleanup", "failure"), ("shutdown", "failure")],
    ),
    ("configure_errs", &[("configure", "error")]),
    ("activate_errs", &[("activate", "error")]),
    (
        "deactivate_errs",
        &[("deactivate", "error"), ("error", "error")],
    ),
    (
        "cleanup_errs",
        &[("cleanup", "error"), ("shutdown", "error")],
    ),
];

#[test]
fn an_rclpy_client_sees_the_same_on_our_node_as_on_rclpys() {
    let domain = Domain::claim();
    let runtime = domain.runtime();
    let mut command = domain.command("python3");
    command.arg(concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/tests/scenarios/rclpy_conformance.py"
    ));
    for (walk, outcomes) in WALKS {
        let script = Script::default();
        for &(hook, outcome) in outcomes {
            script.on(hook, move |_, _| {
                Err(if outcome == "failure" {
                    refusal(hook)
                } else {
                    fault(hook)
                })
            });
        }
        runtime
            .add_node::<Scripted>(script.options(&format!("rust_{walk}")))
            .unwrap();
        command.arg(
            outcomes
                .iter()
                .fold(walk.to_owned(), |spec, (hook, outcome)| {
                    format!("{spec},{hook}={outcome}")
                }),
        );
    }
    let mut client = Process::spawn(&mut command);
    assert!(client.wait_for(PATIENCE * 4).success());
    assert_eq!(client.output().matches("same: ").count(), WALKS.len());
}
