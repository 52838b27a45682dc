// Instances and implementations that differ only in their generic arguments.
mod way {
    pub struct Down;
    pub struct Up;
}
struct Clock<T>(Option<T>);

impl Clock<way::Down> {
    fn tick(&self) {}
}
impl Clock<way::Up> {
    fn tick(&self) {}
}
impl<T> Clock<T> {
    fn stop(&self) {}
}
impl From<u8> for Clock<way::Up> {
    fn from(_: u8) -> Self {
        Self(None)
    }
}
impl From<u16> for Clock<way::Up> {
    fn from(_: u16) -> Self {
        Self(Some(way::Up))
    }
}

fn keep<T>(_: T) {}

fn main() {
    let (down, up) = (Clock(Some(way::Down)), Clock::from(1u8));
    (down.tick(), up.tick(), up.tick(), down.stop(), up.stop(), Clock::from(1u16).stop());
    (keep(vec![1u8]), keep(vec![1u16]), keep(vec![2u16]));
}
