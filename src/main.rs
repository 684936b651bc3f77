fn main() -> std::process::ExitCode {
    reconcile::run()
}
