//! The `reqprobe` command.

fn main() -> std::process::ExitCode {
    reqprobe::cli::main()
}
