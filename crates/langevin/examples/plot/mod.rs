//! Small line charts for the examples.

const COLOURS: [&str; 2] = ["#1f6fb2", "#c8501e"];

/// A chart of one or two named lines. Each axis runs from its first tick to its last.
pub(crate) struct Panel<'a> {
    pub(crate) title: &'a str,
    pub(crate) logarithmic: bool,
    pub(crate) ticks: [&'a [f64]; 2],
    pub(crate) lines: Vec<(&'a str, Vec<[f64; 2]>)>,
}

impl Panel<'_> {
    fn place(&self, axis: usize, value: f64) -> f64 {
        let scale = |x: f64| if self.logarithmic { x.ln() } else { x };
        let ticks = self.ticks[axis];
        let share =
            (scale(value) - scale(ticks[0])) / (scale(ticks[ticks.len() - 1]) - scale(ticks[0]));
        [55.0 + 280.0 * share, 215.0 - 165.0 * share][axis]
    }

    fn draw(&self) -> String {
        let mut out = format!(
            "<text x='55' y='18' font-weight='bold'>{}</text>\n",
            self.title
        );
        for &tick in self.ticks[0] {
            out += &format!(
                "<text x='{:.0}' y='233' text-anchor='middle'>{tick}</text>\n",
                self.place(0, tick)
            );
        }
        for &tick in self.ticks[1] {
            let y = self.place(1, tick);
            out += &format!(
                "<path d='M55 {y:.0}h280' stroke='#ddd'/><text x='49' y='{:.0}' text-anchor='end'>{tick}</text>\n",
                y + 4.0
            );
        }
        for (index, ((name, points), colour)) in self.lines.iter().zip(COLOURS).enumerate() {
            let point =
                |&[x, y]: &[f64; 2]| format!("{:.1},{:.1} ", self.place(0, x), self.place(1, y));
            let points: String = points.iter().map(point).collect();
            out += &format!(
                "<polyline points='{points}' fill='none' stroke='{colour}' stroke-width='1.5'/>\n"
            );
            out += &format!(
                "<text x='{}' y='37' fill='{colour}'>{name}</text>\n",
                55 + 140 * index
            );
        }
        out
    }
}

/// Writes the panels side by side to the SVG file named by the first argument, if there is one.
pub(crate) fn save(panels: &[Panel<'_>]) -> std::io::Result<()> {
    let Some(path) = std::env::args_os().nth(1) else {
        return Ok(());
    };
    let width = 360 * panels.len();
    let mut out = format!(
        "<svg xmlns='http://www.w3.org/2000/svg' width='{width}' height='245' font-family='sans-serif' font-size='12'>\n<rect width='{width}' height='245' fill='white'/>\n"
    );
    for (index, panel) in panels.iter().enumerate() {
        out += &format!(
            "<g transform='translate({})'>\n{}</g>\n",
            360 * index,
            panel.draw()
        );
    }
    std::fs::write(path, out + "</svg>\n")
}
