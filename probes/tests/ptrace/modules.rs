use reqprobe_probes::address::LoadBias;
use reqprobe_probes::target::ptrace::PtraceTarget;
use reqprobe_probes::target::{End, Stop, Target};

use crate::support::{Program, Run, isolated};
use harness::installed;

/// At each use of the plugin: the program's thread-local, and the plugin's two.
struct Seen {
    constructions: u32,
    values: Vec<[i64; 3]>,
}

fn observe(host: &Program, plugin: &Program) -> Seen {
    let mut target = PtraceTarget::launch(host.launch(plugin.path.to_str().unwrap())).unwrap();
    let mut seen = Seen { constructions: 0, values: Vec::new() };
    let (mut host_bias, mut plugin_bias) = Default::default();
    loop {
        match target.next_stop().unwrap() {
            Stop::Modules { thread, modules } => {
                assert!(modules[0].is_program && modules[0].image == host.path);
                host_bias = modules[0].bias;
                if let Some(bias) = plugin.bias_in(&modules) {
                    plugin_bias = bias;
                    for name in ["construct", "use_plugin"] {
                        target
                            .set_breakpoint(thread.space, bias.loaded(plugin.symbol(name)))
                            .unwrap();
                    }
                }
                target.resume(thread.id).unwrap();
            }
            Stop::Breakpoint { thread, address } => {
                let mut read = |file: &Program, bias: LoadBias, name| {
                    let place = target.thread_local(thread, bias, file.symbol(name).0).unwrap();
                    let mut bytes = [0; 8];
                    target.read(thread.space, place, &mut bytes).unwrap();
                    i64::from_le_bytes(bytes)
                };
                if plugin_bias.in_file(address) == plugin.symbol("construct") {
                    seen.constructions += 1;
                } else {
                    seen.values.push([
                        read(host, host_bias, "in_program"),
                        read(plugin, plugin_bias, "in_plugin"),
                        read(plugin, plugin_bias, "zeroed_in_plugin"),
                    ]);
                }
                target.resume(thread.id).unwrap();
            }
            Stop::Ended(end) => break assert_eq!(end, End::Exited(0)),
            _ => {}
        }
    }
    seen
}

const LOADED_ONCE: [[i64; 3]; 6] =
    [[100, 7, 0], [101, 8, 2], [102, 9, 4], [103, 10, 6], [100, 7, 0], [101, 8, 2]];

#[test]
fn a_plugin_is_seen_afresh_each_time_that_it_is_loaded() {
    isolated(|| {
        let plugin = Program::build("plugin.c", &["-shared", "-fPIC"]);
        let seen = observe(&Program::build("host.c", &[]), &plugin);
        assert_eq!(seen.constructions, 3);
        let fresh = [[100, 7, 0], [101, 8, 2], [102, 7, 0], [103, 8, 2], [100, 7, 0], [101, 8, 2]];
        assert_eq!(seen.values, fresh);
    });
}

#[test]
fn a_library_is_seen_before_its_constructor() {
    isolated(|| {
        let plugin = Program::build("plugin.c", &["-shared", "-fPIC"]);
        let flags = ["-no-pie", "-Wl,--no-as-needed", plugin.path.to_str().unwrap()];
        let seen = observe(&Program::build("host.c", &flags), &plugin);
        assert_eq!((seen.constructions, seen.values), (1, LOADED_ONCE.into()));
    });
}

#[test]
fn musl_s_loader_is_followed() {
    if !installed("musl-gcc") {
        return;
    }
    isolated(|| {
        let plugin = Program::build_with("musl-gcc", "plugin.c", &["-shared", "-fPIC"]);
        let seen = observe(&Program::build_with("musl-gcc", "host.c", &[]), &plugin);
        assert_eq!((seen.constructions, seen.values), (1, LOADED_ONCE.into()));
    });
}

#[test]
fn a_program_that_is_started_through_its_loader_is_the_program() {
    isolated(|| {
        let program = Program::build("family.c", &[]);
        let mut launch = program.launch(program.path.to_str().unwrap());
        launch.program = "/lib64/ld-linux-x86-64.so.2".into();
        let stop = PtraceTarget::launch(launch).unwrap().next_stop().unwrap();
        let Stop::Modules { modules, .. } = stop else { panic!("{stop:?}") };
        let programs: Vec<_> = modules.iter().filter(|module| module.is_program).collect();
        assert!(matches!(programs[..], [only] if only.image == program.path), "{modules:?}");
    });
}

#[test]
fn static_programs_are_seen_at_their_first_instruction() {
    isolated(|| {
        for flag in ["-static", "-static-pie"] {
            let program = Program::build("family.c", &[flag]);
            let mut run = Run::launch(program.launch("children"), &program, &["probe", "_start"]);
            run.expect(End::Exited(0), "probe");
            assert_eq!(run.hits[&program.symbol("_start")], 2);
        }
    });
}
