//! Times the protocol checker on a million states, beside a plain search of the same states in the same run.

use std::collections::{HashSet, VecDeque};
use std::fmt::Write;
use std::hint::black_box;
use std::time::Instant;

use reqprobe_requirements::protocol::{Limits, check};
use reqprobe_requirements::report::Verdict;

const COUNTERS: usize = 3;
const TOP: i64 = 99;

/// Independent counters, each of which goes up and down.
fn requirement_file() -> Result<String, std::fmt::Error> {
    let (mut variables, mut transitions) = (String::new(), String::new());
    for n in 0..COUNTERS {
        writeln!(variables, "vars.c{n}.range = '0..={TOP}'")?;
        for (name, guard, change) in
            [("up", format!("< {TOP}"), "+ 1"), ("down", "> 0".into(), "- 1")]
        {
            writeln!(
                transitions,
                "{{ in = '{name}{n}', from = 'init', when = '$c{n} {guard}', set.c{n} = '$c{n} {change}' }},"
            )?;
        }
    }
    Ok(format!(
        "[[requirement]]\nid = 'R'\n[[requirement.protocol]]\nfinal = 'init'\ninvariant = '$c0 + $c1 >= 0'\n{variables}transition = [{transitions}]"
    ))
}

/// Only visits the states, with the protocol compiled in.
fn plain_search() -> usize {
    let (mut seen, mut queue) = (HashSet::from([[0; COUNTERS]]), VecDeque::from([[0; COUNTERS]]));
    while let Some(state) = queue.pop_front() {
        for (counter, change) in (0..COUNTERS).flat_map(|counter| [(counter, 1), (counter, -1)]) {
            let mut next = state;
            next[counter] += change;
            if (0..=TOP).contains(&next[counter]) && seen.insert(next) {
                queue.push_back(next);
            }
        }
    }
    seen.len()
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let loaded = reqprobe_requirements::load_text("bench.req.toml", &requirement_file()?);
    let files = loaded.into_result().map_err(|errors| format!("{errors:?}"))?;
    let start = Instant::now();
    let checked = check(&files[0].requirements[0].protocols[0], Limits::default(), &mut |_| {});
    let checker = start.elapsed();
    let states = black_box(plain_search());
    let plain = start.elapsed() - checker;
    assert_eq!((checked.states, checked.verdict()), (states, Verdict::Passed));
    println!(
        "{states} states: checker {checker:.2?}, plain search {plain:.2?}, ratio {:.1}",
        checker.div_duration_f64(plain)
    );
    Ok(())
}
