//! Where the panes stand. The target's terminal keeps its size whatever else comes and goes.

use ratatui::layout::Rect;

use super::{App, Focus, Mode, TargetKind};
use crate::widgets::chrome::{split_across, split_down};

/// Below this height there is no room for both the variables and the timeline.
const TALL: u16 = 32;

/// With its border and margins, a pane this wide holds 80 columns.
const TERMINAL_WIDTH: u16 = 84;

impl App {
    /// The panes that there are now, in the order of Tab.
    pub(super) fn panes(&self) -> Vec<Focus> {
        let is_asking = matches!(self.mode, Mode::Prompt) || self.inspector.has_answers();
        let has_variables = self.pause().is_some_and(|pause| !pause.at_start || is_asking);
        let panes = [
            (Focus::Tree, true),
            (Focus::Source, true),
            (Focus::Evidence, true),
            (Focus::Variables, has_variables),
            (Focus::Timeline, self.kind != TargetKind::Saved),
            (Focus::Terminal, matches!(self.kind, TargetKind::Launched | TargetKind::Remote)),
        ];
        panes.into_iter().filter_map(|(pane, exists)| exists.then_some(pane)).collect()
    }

    /// The panes in view, and the area that the picker may cover.
    pub(super) fn layout(&self, area: Rect) -> (Vec<(Focus, Rect)>, Rect) {
        if self.zoomed {
            return (vec![(self.focus, area)], area);
        }
        let panes = self.panes();
        let [has_variables, has_timeline, has_terminal] =
            [Focus::Variables, Focus::Timeline, Focus::Terminal].map(|it| panes.contains(&it));
        let share = |whole: u16, percent: u32| (u32::from(whole) * percent / 100) as u16;
        let left_width = share(area.width, 42).min(72);
        let left_width = match area.width.checked_sub(TERMINAL_WIDTH) {
            Some(rest @ 46..) => left_width.min(rest),
            _ => left_width,
        };
        let band = share(area.height, 30).max(6);
        let [left, right] = split_across(area, left_width);
        let above_band = |column: Rect, has_band: bool| {
            split_down(column, column.height.saturating_sub(if has_band { band } else { 0 }))
        };
        let [mut tree, timeline] = above_band(left, has_timeline);
        let [code, terminal] = above_band(right, has_terminal);
        let [source, evidence] = split_down(code, share(code.height, 48));
        let mut placed = vec![(Focus::Source, source), (Focus::Evidence, evidence)];
        placed.extend(has_terminal.then_some((Focus::Terminal, terminal)));
        if has_variables && area.height >= TALL {
            let variables;
            [tree, variables] = split_down(tree, share(tree.height, 48));
            placed.extend([(Focus::Variables, variables), (Focus::Timeline, timeline)]);
        } else if has_variables && self.focus != Focus::Timeline {
            let variables;
            [tree, variables] = split_down(left, share(left.height, 48));
            placed.push((Focus::Variables, variables));
        } else if has_timeline {
            placed.push((Focus::Timeline, timeline));
        }
        placed.push((Focus::Tree, tree));
        (placed, above_band(area, has_terminal && area.height >= TALL)[0])
    }
}
