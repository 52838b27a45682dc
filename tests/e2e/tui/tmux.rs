//! A real terminal for the binary: a tmux server of its own, with a shell in it.

use std::thread;
use std::time::{Duration, Instant};

use crate::support::{Scratch, TIME_OUT, installed, test_target};

pub struct Terminal {
    pub scratch: Scratch,
}

impl Terminal {
    /// `None` if tmux is missing. The programs, under `test-targets/`, are built into its folder.
    pub fn new(programs: &[&str]) -> Option<Self> {
        let scratch = installed("tmux").then(Scratch::new)?;
        for program in programs {
            scratch.compile("gcc", &test_target(program), &["-DFAULTS"]);
        }
        Some(Self { scratch })
    }

    /// With the login example and a copy of its requirements.
    pub fn login() -> Option<Self> {
        let terminal = Self::new(&["login/login.c"])?;
        std::fs::copy(test_target("login/login.req.toml"), terminal.scratch.path("login.req.toml"))
            .unwrap();
        Some(terminal)
    }

    /// Runs a shell command, in which `reqprobe` is the binary, and then prints `status=N`.
    pub fn start(&self, (columns, rows): (u16, u16), command: &str) {
        let binary = std::path::Path::new(env!("CARGO_BIN_EXE_reqprobe"));
        let path = format!("PATH='{}':$PATH", binary.parent().unwrap().display());
        let modes = "[ \"$(stty -g)\" = \"$modes\" ] && echo restored";
        let script = format!(
            "{path}; unset NO_COLOR VISUAL; modes=$(stty -g)\n{command}\ns=$?; {modes}; echo status=$s; read _\n"
        );
        self.scratch.write("script", script);
        self.scratch.write("tmux.conf", "set -g status off\nset -g set-clipboard on\n");
        let [columns, rows] = [columns, rows].map(|count| count.to_string());
        self.tmux(&[
            "-f",
            "tmux.conf",
            "new-session",
            "-d",
            "-x",
            &columns,
            "-y",
            &rows,
            "sh script",
        ]);
    }

    pub fn tmux(&self, arguments: &[&str]) -> String {
        let mut command = self.scratch.command("tmux");
        let output = command
            .args(["-u", "-S", "socket"])
            .args(arguments)
            .env_remove("TMUX")
            .output()
            .unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8_lossy(&output.stdout).into_owned()
    }

    /// Presses keys by tmux's names. Other words are typed letter by letter.
    pub fn press(&self, keys: &[&str]) -> &Self {
        self.tmux(&[&["send-keys", "--"], keys].concat());
        self
    }

    pub fn screen(&self) -> String {
        self.tmux(&["capture-pane", "-p"])
    }

    /// Waits until the screen shows all of these at once.
    #[track_caller]
    pub fn shows(&self, texts: &[&str]) -> &Self {
        self.until(&format!("{texts:?}"), |screen| texts.iter().all(|text| screen.contains(text)))
    }

    #[track_caller]
    pub fn until(&self, what: &str, holds: impl Fn(&str) -> bool) -> &Self {
        let deadline = Instant::now() + TIME_OUT / 3;
        loop {
            let screen = self.screen();
            if holds(&screen) {
                return self;
            }
            assert!(Instant::now() < deadline, "the screen never showed {what}:\n{screen}");
            thread::sleep(Duration::from_millis(50));
        }
    }

    /// Waits for the command to end with `status`, and checks that the terminal is as it was.
    #[track_caller]
    pub fn ends_with(&self, status: u8) {
        self.shows(&["status="]);
        let screen = self.screen();
        assert!(screen.contains(&format!("restored\nstatus={status}\n")), "{screen}");
        let modes =
            self.tmux(&["display", "-p", "#{alternate_on} #{mouse_any_flag} #{cursor_flag}"]);
        assert_eq!(modes.trim(), "0 0 1");
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let _ = self.scratch.command("tmux").args(["-S", "socket", "kill-server"]).output();
    }
}
