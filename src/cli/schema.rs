//! `reqprobe schema`

use std::process::ExitCode;

use super::console;

pub(super) fn run() -> ExitCode {
    console::out(&reqprobe_requirements::model::json_schema());
    ExitCode::SUCCESS
}
