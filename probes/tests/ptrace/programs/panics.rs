#[unsafe(no_mangle)]
#[inline(never)]
pub fn panics(really: bool) {
    if really {
        panic!("in a query");
    }
}

fn main() {
    std::panic::set_hook(Box::new(|_| println!("the hook ran")));
    panics(false);
    println!("panicking: {}", std::thread::panicking());
}
