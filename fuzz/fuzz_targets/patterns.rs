//! Any pattern can be sought in any source. The first line is the pattern, and the rest the source.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut parts = bytes.splitn(2, |&byte| byte == b'\n');
    let pattern = String::from_utf8_lossy(parts.next().unwrap_or_default());
    reqprobe_probes::fuzz::seek(&pattern, parts.next().unwrap_or_default());
});
