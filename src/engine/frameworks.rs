//! Tells when each test begins and ends, by a breakpoint where its framework starts it.

use reqprobe_probes::address::{Address, FileAddress};
use reqprobe_probes::binary::{Binary, Symbol, SymbolKind};
use reqprobe_probes::machine::Machine;
use reqprobe_probes::target::{Stopped, Target, Thread};
use reqprobe_probes::watch::{Loaded, Mark};

use super::Engine;

/// `testing::TestInfo::Run()`, which gcc may split into parts that each take the object.
const GOOGLE_TEST: &str = "_ZN7testing8TestInfo3RunEv";
/// `testing::TestSuite::Run()`, whose setting up belongs to no test.
const GOOGLE_SUITE: &str = "_ZN7testing9TestSuite3RunEv";
const LONGEST_NAME: usize = 1024;

fn starts_tests(symbol: &Symbol<'_>) -> bool {
    let name = symbol.name;
    // libtest calls each test through `test::__rust_begin_short_backtrace`.
    let is_libtest = || name.contains("4test28_") && name.contains("_rust_begin_short_backtrace");
    symbol.kind == SymbolKind::Function
        && (name.starts_with(GOOGLE_TEST) || name.starts_with(GOOGLE_SUITE) || is_libtest())
        && !name.contains(".cold")
}

fn test_starts(binary: &Binary) -> Vec<FileAddress> {
    if binary.is_of_system() && !binary.soname().is_some_and(|name| name.contains("gtest")) {
        return Vec::new();
    }
    binary.symbols().filter(starts_tests).map(|symbol| symbol.address).collect()
}

/// libtest is given a function whose name is `call_once<CRATE::PATH::{closure_env#0}, ()>`.
fn libtest_name(modules: &[Loaded], function: Address) -> Option<String> {
    let Loaded { binary, bias } = Loaded::holding(modules, function)?;
    let name = binary.scopes_at(bias.in_file(function)).first()?.name()?;
    let (path, _) = name.strip_prefix("call_once<")?.split_once("::{closure_env")?;
    Some(path.split_once("::")?.1.to_owned())
}

/// A `TestInfo` begins with two `std::string`s: the names of its suite and of the test.
fn google_test_name(thread: &mut Stopped<'_>, info: Address, is_libcxx: bool) -> Option<String> {
    let mut string = |at: Address| {
        let mut bytes = [[0; 8]; 3];
        thread.read(at, bytes.as_flattened_mut()).ok()?;
        let (text, length) = match bytes.map(u64::from_le_bytes) {
            [text, length, _] if !is_libcxx => (Address(text), length),
            [flags, length, text] if flags & 1 == 1 => (Address(text), length),
            [flags, ..] => (at.offset(1), (flags & 0xff) >> 1),
        };
        let mut name = vec![0; usize::try_from(length).ok().filter(|&it| it <= LONGEST_NAME)?];
        thread.read(text, &mut name).ok()?;
        String::from_utf8(name).ok()
    };
    let size = if is_libcxx { 24 } else { 32 };
    Some(format!("{}.{}", string(info)?, string(info.offset(size))?))
}

impl Engine {
    pub(super) fn mark_test_starts(&mut self, target: &dyn Target, thread: Thread, new: &[Loaded]) {
        for Loaded { binary, bias } in new.iter().filter(|_| target.processes().is_some()) {
            let Some(image) = self.program.images.of(binary) else { continue };
            for &start in image.test_starts.get_or_init(|| test_starts(binary)) {
                self.watcher.set_mark(thread.space, bias.loaded(start), Mark::TestStart, true);
            }
        }
    }

    /// To be called at each hit, before it is handled.
    pub(super) fn note_test(&mut self, target: &mut dyn Target, thread: Thread, address: Address) {
        if self.watcher.has_mark(thread.space, address, Mark::TestStart) {
            // What pads have counted so far is the work of earlier tests.
            self.collect_counts(target, None);
            self.tests.end(thread.id);
            if let Some((name, end)) = self.starting_test(target, thread, address) {
                self.tests.begin(thread.id, &name);
                // What the thread does once the test has returned is no part of it.
                end.inspect(|&end| self.watcher.set_mark(thread.space, end, Mark::TestStart, true));
            }
        }
        self.dispatcher.test = self.tests.of(target, thread.id);
    }

    /// The name of the test that starts here, if any does, and where it returns to.
    fn starting_test(
        &self,
        target: &mut dyn Target,
        thread: Thread,
        at: Address,
    ) -> Option<(String, Option<Address>)> {
        let modules = self.watcher.modules(thread.space);
        let Loaded { binary, bias } = Loaded::holding(modules, at)?;
        let start = bias.in_file(at);
        let symbol = binary.symbols_starting_at(start).into_iter().find(starts_tests)?;
        let stopped = &mut Stopped { target, thread };
        let registers = binary.architecture().abi().arguments;
        let [first, second] =
            [0, 1].map(|it| stopped.register(registers[it]).ok().map(|it| Address(it as u64)));
        let name = if symbol.name.starts_with(GOOGLE_TEST) {
            let is_libcxx = binary.needed().iter().any(|name| name.starts_with("libc++."));
            google_test_name(stopped, first?, is_libcxx)?
        } else {
            // The first argument says where the result goes.
            libtest_name(modules, second?)?
        };
        Some((name, binary.unwind(stopped, start, false).ok().map(|caller| caller.pc)))
    }
}
