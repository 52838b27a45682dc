//! Prints what its functions returned, so that a test sees what the stubs made of them.
#[derive(Debug)]
#[allow(dead_code)]
enum Fault {
    Busy,
    Broken,
}

fn find(key: u32) -> Option<u32> {
    Some(key)
}

fn open(path: &str) -> Result<u64, Fault> {
    Ok(path.len() as u64)
}

fn flush() -> Result<(), Fault> {
    Ok(())
}

fn main() {
    println!("{:?} {:?} {:?} {:?} {:?}", find(1), find(2), open("a"), open("bc"), flush());
}
