//! One function for each way in which Rust returns a value. The conditions are in results.checks.
#![allow(dead_code)]

use std::hint::black_box;

enum Light {
    Red,
    Green,
}
struct Metres(f64);
#[repr(C)]
struct CMetres(f64);
#[repr(C)]
struct CPair(i32, i32);

/// The line keeps the optimiser from merging functions that would be alike.
fn opaque<T>(line: u32, value: T) -> T {
    black_box(line);
    black_box(value)
}

#[inline(never)]
fn give_u8() -> u8 { opaque(line!(), 200) }
#[inline(never)]
fn give_i64() -> i64 { opaque(line!(), -5) }
#[inline(never)]
fn give_u128() -> u128 { opaque(line!(), 1 << 70) }
#[inline(never)]
fn give_bool() -> bool { opaque(line!(), true) }
#[inline(never)]
fn give_char() -> char { opaque(line!(), 'é') }
#[inline(never)]
fn give_f32() -> f32 { opaque(line!(), 1.5) }
#[inline(never)]
fn give_f64() -> f64 { opaque(line!(), 2.5) }
#[inline(never)]
fn give_light() -> Light { opaque(line!(), Light::Green) }
#[inline(never)]
fn give_option_light() -> Option<Light> { opaque(line!(), None) }
#[inline(never)]
fn give_option_ref_u8() -> Option<&'static u8> { opaque(line!(), Some(&7)) }
#[inline(never)]
fn give_option_bool() -> Option<bool> { opaque(line!(), Some(false)) }
#[inline(never)]
fn give_option_u8() -> Option<u8> { opaque(line!(), Some(9)) }
#[inline(never)]
fn give_option_i32() -> Option<i32> { opaque(line!(), Some(-4)) }
#[inline(never)]
fn give_option_f64() -> Option<f64> { opaque(line!(), Some(0.5)) }
#[inline(never)]
fn give_option_u128() -> Option<u128> { opaque(line!(), Some(3)) }
#[inline(never)]
fn give_option_ref_str() -> Option<&'static str> { opaque(line!(), Some("hi")) }
#[inline(never)]
fn give_option_option_u32() -> Option<Option<u32>> { opaque(line!(), Some(Some(2))) }
#[inline(never)]
fn give_option_u8_u8() -> Option<(u8, u8)> { opaque(line!(), Some((1, 2))) }
#[inline(never)]
fn give_option_metres() -> Option<Metres> { opaque(line!(), Some(Metres(4.0))) }
#[inline(never)]
fn give_option_box_u16() -> Option<Box<u16>> { opaque(line!(), Some(Box::new(8))) }
#[inline(never)]
fn give_result_i32_i32() -> Result<i32, i32> { opaque(line!(), Err(-1)) }
#[inline(never)]
fn give_result_i32_u8() -> Result<i32, u8> { opaque(line!(), Err(3)) }
#[inline(never)]
fn give_result_u64_u32() -> Result<u64, u32> { opaque(line!(), Ok(6)) }
#[inline(never)]
fn give_result_f32_u32() -> Result<f32, u32> { opaque(line!(), Ok(6.5)) }
#[inline(never)]
fn give_result_u8_light() -> Result<u8, Light> { opaque(line!(), Err(Light::Green)) }
#[inline(never)]
fn give_result_unit_light() -> Result<(), Light> { opaque(line!(), Ok(())) }
#[inline(never)]
fn give_result_u32_infallible() -> Result<u32, std::convert::Infallible> { opaque(line!(), Ok(5)) }
#[inline(never)]
fn give_io_result_unit() -> std::io::Result<()> { opaque(line!(), Ok(())) }
#[inline(never)]
fn give_io_result_usize() -> std::io::Result<usize> { opaque(line!(), Ok(12)) }
#[inline(never)]
fn give_ref_str() -> &'static str { opaque(line!(), "text") }
#[inline(never)]
fn give_ref_array_u16() -> &'static [u16] { opaque(line!(), &[1, 2]) }
#[inline(never)]
fn give_i32_i32() -> (i32, i32) { opaque(line!(), (1, -2)) }
#[inline(never)]
fn give_u8_u64() -> (u8, u64) { opaque(line!(), (1, 2)) }
#[inline(never)]
fn give_f32_f32() -> (f32, f32) { opaque(line!(), (1.0, 2.0)) }
#[inline(never)]
fn give_bool_f64() -> (bool, f64) { opaque(line!(), (true, 2.0)) }
#[inline(never)]
fn give_u8_u8_u16() -> (u8, u8, u16) { opaque(line!(), (1, 2, 3)) }
#[inline(never)]
fn give_i32_i32_i32() -> (i32, i32, i32) { opaque(line!(), (1, 2, 3)) }
#[inline(never)]
fn give_u16_u16_u32() -> ((u16, u16), u32) { opaque(line!(), ((1, 2), 3)) }
#[inline(never)]
fn give_metres() -> Metres { opaque(line!(), Metres(1.5)) }
#[inline(never)]
fn give_cmetres() -> CMetres { opaque(line!(), CMetres(1.5)) }
#[inline(never)]
fn give_cpair() -> CPair { opaque(line!(), CPair(1, 2)) }
#[inline(never)]
fn give_array_u32_2() -> [u32; 2] { opaque(line!(), [1, 2]) }
#[inline(never)]
fn give_array_f32_2() -> [f32; 2] { opaque(line!(), [1.0, 2.0]) }
#[inline(never)]
fn give_array_u64_2() -> [u64; 2] { opaque(line!(), [1, 2]) }
#[inline(never)]
fn give_duration() -> std::time::Duration { opaque(line!(), std::time::Duration::new(1, 2)) }
#[inline(never)]
fn give_rc_u8() -> std::rc::Rc<u8> { opaque(line!(), std::rc::Rc::new(3)) }
#[inline(never)]
fn give_string() -> String { opaque(line!(), "owned".into()) }
#[inline(never)]
fn give_vec_u8() -> Vec<u8> { opaque(line!(), vec![1, 2]) }
#[inline(never)]
extern "C" fn give_in_c() -> CPair { black_box(CPair(3, 4)) }

// An optimiser may drop a result that is constant, and one or half of one that nobody uses.
#[inline(never)]
fn give_constant() -> u32 { black_box(9u32); 5 }
#[inline(never)]
fn give_unused() -> u32 { black_box(3u32) * 7 }
#[inline(never)]
fn give_half_used() -> (u32, u32) { let n = black_box(3); (n + 1, n * 7) }

fn main() {
    let _ = black_box(give_u8());
    let _ = black_box(give_i64());
    let _ = black_box(give_u128());
    let _ = black_box(give_bool());
    let _ = black_box(give_char());
    let _ = black_box(give_f32());
    let _ = black_box(give_f64());
    let _ = black_box(give_light());
    let _ = black_box(give_option_light());
    let _ = black_box(give_option_ref_u8());
    let _ = black_box(give_option_bool());
    let _ = black_box(give_option_u8());
    let _ = black_box(give_option_i32());
    let _ = black_box(give_option_f64());
    let _ = black_box(give_option_u128());
    let _ = black_box(give_option_ref_str());
    let _ = black_box(give_option_option_u32());
    let _ = black_box(give_option_u8_u8());
    let _ = black_box(give_option_metres());
    let _ = black_box(give_option_box_u16());
    let _ = black_box(give_result_i32_i32());
    let _ = black_box(give_result_i32_u8());
    let _ = black_box(give_result_u64_u32());
    let _ = black_box(give_result_f32_u32());
    let _ = black_box(give_result_u8_light());
    let _ = black_box(give_result_unit_light());
    let _ = black_box(give_result_u32_infallible());
    let _ = black_box(give_io_result_unit());
    let _ = black_box(give_io_result_usize());
    let _ = black_box(give_ref_str());
    let _ = black_box(give_ref_array_u16());
    let _ = black_box(give_i32_i32());
    let _ = black_box(give_u8_u64());
    let _ = black_box(give_f32_f32());
    let _ = black_box(give_bool_f64());
    let _ = black_box(give_u8_u8_u16());
    let _ = black_box(give_i32_i32_i32());
    let _ = black_box(give_u16_u16_u32());
    let _ = black_box(give_metres());
    let _ = black_box(give_cmetres());
    let _ = black_box(give_cpair());
    let _ = black_box(give_array_u32_2());
    let _ = black_box(give_array_f32_2());
    let _ = black_box(give_array_u64_2());
    let _ = black_box(give_duration());
    let _ = black_box(give_rc_u8());
    let _ = black_box(give_string());
    let _ = black_box(give_vec_u8());
    black_box((give_in_c(), give_constant(), give_half_used().0));
    give_unused();
}
