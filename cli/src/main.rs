//! The `http-retry` program.

fn main() -> std::process::ExitCode {
    http_retry::main()
}
