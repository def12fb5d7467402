//! The `hamdex` command.

fn main() -> std::process::ExitCode {
    hamdex::run_command(std::env::args_os()).into()
}
