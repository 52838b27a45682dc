//! Look-ups in B-trees, each with the program's own answer.

use std::collections::BTreeMap;

fn by_number(_map: &BTreeMap<i32, i64>, _key: i32, _has: bool) {}
fn by_name(_map: &BTreeMap<String, i32>, _name: &str, _has: bool, _turn: i32) {}

fn main() {
    let (mut numbers, mut names) = (BTreeMap::new(), BTreeMap::new());
    for key in -100..100 {
        if key == -90 {
            numbers.extend((-3000..3000).filter(|n| n % 3 != 0).map(|n| (n, i64::from(n) * 2)));
            names.extend(numbers.keys().map(|&n| (n.to_string(), n)));
        }
        by_number(&numbers, key * 31, numbers.contains_key(&(key * 31)));
        by_name(&names, &key.to_string(), names.contains_key(&key.to_string()), key);
    }
}
