//! Draws the README's picture: `cargo test --test e2e tui::picture -- --ignored`.

use std::fmt::Write;
use std::num::NonZeroU16;

use super::Terminal;

const SIZE: (u16, u16) = (132, 40);
const CELL: (u32, u32) = (9, 18);
const MARGIN: u32 = 12;
const BACKGROUND: &str = "#1b1e24";
const TEXT: &str = "#d8dee9";
const PALETTE: [&str; 8] =
    [BACKGROUND, "#e06c75", "#98c379", "#e5c07b", "#61afef", "#c678dd", "#56b6c2", TEXT];

#[test]
#[ignore = "it rewrites docs/terminal-ui.svg"]
fn draw() {
    let Some(terminal) = Terminal::login() else { return };
    terminal.start(SIZE, "reqprobe run --tui -- ./login");
    terminal.shows(&["paused"]).press(&["f", "t"]);
    for (prompt, typed) in [("User:", "ada"), ("Password:", "steam"), ("Wrong user", "ada")] {
        terminal.shows(&[prompt]).press(&[typed, "Enter"]);
    }
    terminal.until("the second prompt", |screen| screen.matches("Password:").count() == 2);
    terminal.press(&["engine", "Enter", "C-]"]).shows(&["post is false", "c continue"]);

    let [columns, rows] = [SIZE.0, SIZE.1].map(|count| NonZeroU16::new(count).unwrap());
    let mut parser = vt100::Parser::new(rows, columns, 0);
    let captured = terminal.tmux(&["capture-pane", "-p", "-e", "-N"]);
    parser.process(captured.trim_end_matches('\n').replace('\n', "\r\n").as_bytes());
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/terminal-ui.svg");
    std::fs::write(path, svg(parser.screen())).unwrap();
}

fn svg(screen: &vt100::Screen) -> String {
    let (width, height) =
        (u32::from(SIZE.0) * CELL.0 + 2 * MARGIN, u32::from(SIZE.1) * CELL.1 + 2 * MARGIN);
    let mut svg = format!(
        "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 {width} {height}' font-size='15' \
         font-family='DejaVu Sans Mono,Menlo,Consolas,monospace'>\n\
         <rect width='{width}' height='{height}' rx='8' fill='{BACKGROUND}'/>\n"
    );
    for row in 0..SIZE.1 {
        let cells: Vec<_> =
            (0..SIZE.0).map(|column| (column, screen.cell(row, column).unwrap())).collect();
        let x = |column: u16| MARGIN + u32::from(column) * CELL.0;
        let y = MARGIN + u32::from(row) * CELL.1;
        for run in cells.chunk_by(|left, right| look(left.1).1 == look(right.1).1) {
            let (fill, width) = (look(run[0].1).1, run.len() as u32 * CELL.0);
            if fill != BACKGROUND {
                let (x, height) = (x(run[0].0), CELL.1);
                writeln!(
                    svg,
                    "<rect x='{x}' y='{y}' width='{width}' height='{height}' fill='{fill}'/>"
                )
                .unwrap();
            }
        }
        let inked: Vec<_> =
            cells.into_iter().filter(|it| !it.1.contents().trim().is_empty()).collect();
        for run in inked.chunk_by(|left, right| look(left.1) == look(right.1)) {
            // Each character is placed, so that the columns hold in any font.
            let places: Vec<_> = run.iter().map(|(column, _)| x(*column).to_string()).collect();
            let text: String = run.iter().map(|(_, cell)| cell.contents()).collect();
            let (text, (fill, _, weight)) =
                (text.replace('&', "&amp;").replace('<', "&lt;"), look(run[0].1));
            let (x, y) = (places.join(" "), y + 14);
            writeln!(svg, "<text x='{x}' y='{y}' fill='{fill}'{weight}>{text}</text>").unwrap();
        }
    }
    svg + "</svg>\n"
}

/// The colours of the text and of the background, and an attribute for bold.
fn look(cell: &vt100::Cell) -> (String, String, &'static str) {
    let (text, background) = (colour(cell.fgcolor(), TEXT), colour(cell.bgcolor(), BACKGROUND));
    let weight = if cell.bold() { " font-weight='bold'" } else { "" };
    if cell.inverse() { (background, text, weight) } else { (text, background, weight) }
}

fn colour(colour: vt100::Color, default: &str) -> String {
    let level = |step: u8| if step == 0 { 0 } else { 55 + 40 * step };
    let [red, green, blue] = match colour {
        vt100::Color::Default => return default.to_owned(),
        vt100::Color::Idx(index @ ..16) => return PALETTE[usize::from(index % 8)].to_owned(),
        vt100::Color::Idx(index @ 232..) => [8 + 10 * (index - 232); 3],
        vt100::Color::Idx(index) => [36, 6, 1].map(|weight| level((index - 16) / weight % 6)),
        vt100::Color::Rgb(red, green, blue) => [red, green, blue],
    };
    format!("#{red:02x}{green:02x}{blue:02x}")
}
