//! A replacement for `nav2_lifecycle_manager`. See `docs/manager.md`.

mod parameters;
mod server;

use std::process::ExitCode;

fn main() -> ExitCode {
    rclrs_lifecycle::run_with(|runtime| {
        let node = runtime.add_plain_node("lifecycle_manager")?;
        let config = parameters::declare(&node)?.check(node.namespace())?;
        Ok((node.serve_parameters()?, server::serve(&node, config)?))
    })
}
