fn main() -> std::process::ExitCode {
    stack::main()
}
