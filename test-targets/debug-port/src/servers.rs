//! The commands that start real GDB servers for a simulated board.

use std::io;
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::os::fd::OwnedFd;
use std::path::Path;
use std::process::Command;

use crate::{Board, Layout, Quirk, Quirks, Rig, qemu};

/// Makes OpenOCD's own Cortex-M target behave as the one for an ST-Link does.
const AS_WITH_AN_ST_LINK: &str = "
    cortex_m maskisr steponly
    foreach event {halted resume-start} {
        chip.cpu configure -event $event {mww 0xe000edfc 0x01000000}
    }
    rename cortex_m {}";

impl Rig {
    /// OpenOCD on this board. It logs the loopback port of its GDB server.
    pub fn openocd(&self) -> Command {
        let lies = self.quirks.has(Quirk::ZerosForFailedReads);
        let script = format!(
            "adapter driver remote_bitbang; remote_bitbang port {}; remote_bitbang host {}
             jtag newtap chip cpu -irlen 4; dap create chip.dap -chain-position chip.cpu
             target create chip.cpu cortex_m -dap chip.dap; cortex_m reset_config sysresetreq
             bindto 127.0.0.1; gdb_port 0; tcl_port disabled; telnet_port disabled
             gdb_report_data_abort {}; init",
            self.jtag.port(),
            self.jtag.ip(),
            if lies { "disable" } else { "enable" },
        );
        let mut command = Command::new("openocd");
        command.args(["--command", &script]);
        if self.quirks.has(Quirk::ServerRewritesDemcr) {
            command.args(["--command", &format!("halt{AS_WITH_AN_ST_LINK}; resume")]);
        }
        command
    }

    /// pyOCD on this board. It logs the loopback port of its GDB server.
    pub fn pyocd(&self) -> Command {
        let mut command = Command::new("pyocd");
        command
            .args(["gdbserver", "--no-config", "--persist", "--target=cortex_m"])
            .args(["--port=0", "--telnet-port=0", "--connect=attach"])
            .arg(format!("--uid=remote:{}", self.pyocd));
        command
    }
}

/// QEMU alone, halted at its reset, and the loopback address at which its own GDB server then
/// listens. Of the quirks, only those that move the image within the flash have an effect.
pub fn qemu_server(
    board: Board,
    quirks: Quirks,
    firmware: &Path,
) -> io::Result<(Command, SocketAddr)> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    let address = listener.local_addr()?;
    let mut command = qemu::command(board, true);
    command
        .args(["-semihosting-config", "enable=on,target=gdb", "-kernel"])
        .arg(firmware)
        .stdin(OwnedFd::from(listener));
    if let Some(boot_rom) = Layout::new(board, quirks).boot_rom() {
        let file = firmware.with_extension("rom");
        std::fs::write(&file, boot_rom)?;
        command.arg("-device").arg(format!("loader,addr={},file={}", board.flash, file.display()));
    }
    Ok((command, address))
}
