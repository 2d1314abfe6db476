//! Small inline SVG charts. Colours and strokes are classes of the style sheet.

use std::ops::Range;

use super::frame::escape;
use super::scale::Scale;

const LEFT: f64 = 46.0;
const RIGHT: f64 = 288.0;
const TOP: f64 = 14.0;
const BOTTOM: f64 = 144.0;
/// About how wide a letter is.
const LETTER: f64 = 6.2;
/// A long series is cut into this many stretches, about two pixels each.
const STRETCHES: usize = 120;

/// Shapes in the data's coordinates, later ones on top.
pub(super) struct Chart {
    x: Scale,
    y: Scale,
    shapes: String,
}

impl Chart {
    /// An empty chart with its horizontal axis.
    pub(super) fn new(x: Scale, y: Scale, x_label: &str) -> Self {
        let mut chart = Self {
            x,
            y,
            shapes: String::new(),
        };
        let (ticks, origin) = x.ticks();
        let mut axis = format!("M{LEFT} {BOTTOM}H{RIGHT}");
        for (value, label) in ticks {
            axis += &format!("M{:.1} {BOTTOM}v3", chart.across(value));
            chart.text(chart.across(value), BOTTOM + 15.0, "middle", &label);
        }
        chart.path("rule", &axis);
        let label = origin.map_or(x_label.into(), |origin| format!("{x_label}, from {origin}"));
        chart.text((LEFT + RIGHT) / 2.0, BOTTOM + 29.0, "middle", &label);
        chart
    }

    /// An empty chart with `names` at 0, 1, 2, ... As many are written as there is room for.
    pub(super) fn named(names: &[String], y: Scale, x_label: &str) -> Self {
        let mut chart = Self {
            x: Scale::linear([-0.6, names.len() as f64 - 0.4]),
            y,
            shapes: String::new(),
        };
        let room = (RIGHT - LEFT) / names.len() as f64;
        let most = ((room / LETTER) as usize).saturating_sub(1).max(7);
        let mut free_from = f64::NEG_INFINITY;
        for (place, name) in names.iter().enumerate() {
            let mut shown: String = name.chars().take(most).collect();
            shown.extend((shown.len() < name.len()).then_some('…'));
            let (at, half) = (
                chart.across(place as f64),
                0.5 * LETTER * shown.chars().count() as f64,
            );
            if at - half >= free_from {
                chart.path("rule", &format!("M{at:.1} {BOTTOM}v3"));
                chart.text(at, BOTTOM + 15.0, "middle", &shown);
                free_from = at + half + LETTER;
            }
        }
        chart.path("rule", &format!("M{LEFT} {BOTTOM}H{RIGHT}"));
        chart.text((LEFT + RIGHT) / 2.0, BOTTOM + 29.0, "middle", x_label);
        chart
    }

    /// Adds the vertical axis as labelled grid lines.
    pub(super) fn with_grid(mut self) -> Self {
        let (ticks, origin) = self.y.ticks();
        for (value, label) in ticks {
            self.level("grid", value);
            self.label(value, &label);
        }
        if let Some(origin) = origin {
            self.text(LEFT, TOP - 5.0, "start", &format!("from {origin}"));
        }
        self
    }

    /// Text in the left margin.
    pub(super) fn label(&mut self, y: f64, text: &str) {
        self.text(LEFT - 4.0, self.up(y) + 4.0, "end", text);
    }

    /// A line across the chart.
    pub(super) fn level(&mut self, class: &str, y: f64) {
        self.path(class, &format!("M{LEFT} {:.1}H{RIGHT}", self.up(y)));
    }

    /// A line through `points`, broken where one has no place.
    pub(super) fn line(&mut self, class: &str, points: impl IntoIterator<Item = (f64, f64)>) {
        let (mut data, mut pen) = (String::new(), 'M');
        for (x, y) in points {
            if self.x.place(x).is_finite() && self.y.place(y).is_finite() {
                data += &format!("{pen}{:.1} {:.1}", self.across(x), self.up(y));
                pen = 'L';
            } else {
                pen = 'M';
            }
        }
        self.path(class, &data);
    }

    /// Rectangles, each given by its horizontal and vertical extent.
    pub(super) fn boxes(&mut self, class: &str, boxes: impl IntoIterator<Item = [Range<f64>; 2]>) {
        let outline = |[x, y]: [Range<f64>; 2]| {
            let (left, right) = (self.across(x.start), self.across(x.end));
            format!(
                "M{left:.1} {:.1}H{right:.1}V{:.1}H{left:.1}z",
                self.up(y.start),
                self.up(y.end)
            )
        };
        let data: String = boxes.into_iter().map(outline).collect();
        self.path(class, &data);
    }

    /// A dot at each of `points` that has a place.
    pub(super) fn dots(&mut self, class: &str, points: impl IntoIterator<Item = (f64, f64)>) {
        let data: String = (points.into_iter())
            .filter(|&(x, y)| self.x.place(x).is_finite() && self.y.place(y).is_finite())
            .map(|(x, y)| format!("M{:.1} {:.1}h0", self.across(x), self.up(y)))
            .collect();
        self.path(class, &data);
    }

    /// Upright lines, each given by its place and its ends.
    pub(super) fn spans(&mut self, class: &str, spans: impl IntoIterator<Item = (f64, [f64; 2])>) {
        let line = |(x, [from, to]): (f64, [f64; 2])| {
            format!(
                "M{:.1} {:.1}V{:.1}",
                self.across(x),
                self.up(from),
                self.up(to)
            )
        };
        let data: String = spans.into_iter().map(line).collect();
        self.path(class, &data);
    }

    /// Marks on the horizontal axis, one to a pixel at most.
    pub(super) fn rug(&mut self, places: impl IntoIterator<Item = f64>) {
        let pixels: std::collections::BTreeSet<_> = places
            .into_iter()
            .map(|x| self.across(x).round() as i32)
            .collect();
        let data: String = pixels.iter().map(|x| format!("M{x} {BOTTOM}v-7")).collect();
        self.path("mark", &data);
    }

    /// The SVG element, with a description for screen readers.
    pub(super) fn finish(self, description: &str) -> String {
        format!(
            r#"<svg viewBox="0 0 300 178" role="img" aria-label="{}">{}</svg>"#,
            escape(description),
            self.shapes
        )
    }

    fn across(&self, x: f64) -> f64 {
        LEFT + (RIGHT - LEFT) * within(self.x.place(x))
    }

    fn up(&self, y: f64) -> f64 {
        BOTTOM - (BOTTOM - TOP) * within(self.y.place(y))
    }

    fn path(&mut self, class: &str, data: &str) {
        if !data.is_empty() {
            self.shapes += &format!(r#"<path class="{class}" d="{data}"/>"#);
        }
    }

    fn text(&mut self, x: f64, y: f64, anchor: &str, text: &str) {
        self.shapes += &format!(
            r#"<text x="{x:.0}" y="{y:.0}" text-anchor="{anchor}">{}</text>"#,
            escape(text)
        );
    }
}

fn within(place: f64) -> f64 {
    if place.is_nan() {
        0.0
    } else {
        place.clamp(0.0, 1.0)
    }
}

/// The lowest and highest point of each stretch of a series, so that no excursion is lost.
/// Points count from 1. A stretch with no finite value leaves a gap.
pub(super) fn decimate(length: usize, value: impl Fn(usize) -> f64) -> Vec<(f64, f64)> {
    let stretch = length.div_ceil(STRETCHES).max(1);
    let mut points = Vec::new();
    for start in (0..length).step_by(stretch) {
        let finite = (start..length.min(start + stretch))
            .map(|index| (index as f64 + 1.0, value(index)))
            .filter(|point| point.1.is_finite());
        let low = finite.clone().min_by(|a, b| a.1.total_cmp(&b.1));
        match low.zip(finite.max_by(|a, b| a.1.total_cmp(&b.1))) {
            Some((low, high)) if low.0 < high.0 => points.extend([low, high]),
            Some((low, high)) => points.extend([high, low]),
            None => points.push((start as f64 + 1.0, f64::NAN)),
        }
    }
    points.dedup();
    points
}
