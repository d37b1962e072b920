fn main() -> std::process::ExitCode {
    corpuscle::run(|context| {
        println!("rank {} of {} runs on {}", context.rank(), context.ranks(), context.device_name());
        Ok(())
    })
}
