//! Drawing charts as SVG.

use super::charts::{Bar, Chart, Figure, Role, Scale, Series};
use plotters::coord::Shift;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};
use std::ops::Range;
use warpsmith_runtime::{Error, Result};

type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;
type Drawn = Result<(), DrawingAreaErrorKind<std::io::Error>>;

const FONT: &str = "sans-serif";
const INK: RGBColor = RGBColor(40, 44, 52);
const GRID: RGBColor = RGBColor(228, 231, 235);
/// A generous width for one character of a label, in pixels.
const CHARACTER: u32 = 7;
const BAR_HEIGHT: u32 = 20;

impl Chart {
    /// A picture with a white ground, which reads on light and dark pages alike.
    pub fn svg(&self) -> Result<String> {
        let (width, height) = match &self.figure {
            Figure::Bars(bars) => (label_width(bars) + 480, bars.len() as u32 * BAR_HEIGHT + 110),
            Figure::Plot { .. } => (600, 380),
        };
        let size = (width.max(self.title.chars().count() as u32 * CHARACTER + 30), height);
        let mut svg = String::new();
        let drawn = self.draw(SVGBackend::with_string(&mut svg, size).into_drawing_area());
        drawn.map_err(|error| {
            Error::InvalidArgument(format!("cannot draw {}: {error}", self.title))
        })?;
        Ok(svg)
    }

    fn draw(&self, area: Area) -> Drawn {
        area.fill(&WHITE)?;
        area.draw_text(&self.title, &(FONT, 16).into_font().color(&INK), (12, 10))?;
        area.draw_text(
            &self.subtitle,
            &(FONT, 14).into_font().color(&Role::Limit.color()),
            (12, 30),
        )?;
        let body = area.margin(52, 8, 8, 24);
        match &self.figure {
            Figure::Bars(bars) => draw_bars(&body, bars)?,
            Figure::Plot { x, y, series } => draw_plot(&body, *x, *y, series)?,
        }
        area.present()
    }
}

impl Role {
    /// Colours that colour-blind readers tell apart too.
    fn color(self) -> RGBColor {
        match self {
            Self::Ours => RGBColor(0, 114, 178),
            Self::Peer => RGBColor(230, 140, 0),
            Self::Limit => RGBColor(120, 126, 135),
        }
    }
}

impl Scale {
    fn caption(self) -> &'static str {
        let (Self::Linear(caption) | Self::Log2(caption) | Self::Log10(caption)) = self;
        caption
    }

    /// Where a value lies along the axis.
    fn place(self, value: f64) -> f64 {
        match self {
            Self::Linear(_) => value,
            Self::Log2(_) => value.log2(),
            Self::Log10(_) => value.log10(),
        }
    }

    fn label(self, place: f64) -> String {
        let rounded = (place * 1e6).round() / 1e6 + 0.0;
        match self {
            Self::Linear(_) => rounded.to_string(),
            _ if rounded.fract() != 0.0 => String::new(),
            Self::Log2(_) if (0.0..10.0).contains(&rounded) => rounded.exp2().to_string(),
            Self::Log2(_) if rounded < 0.0 => format!("1/{}", (-rounded).exp2()),
            Self::Log2(_) => format!("2^{rounded}"),
            Self::Log10(_) => format!("1e{rounded}"),
        }
    }

    /// A range that holds these places and is never empty.
    fn span(self, places: impl Iterator<Item = f64> + Clone) -> Range<f64> {
        let least = places.clone().reduce(f64::min).unwrap_or(0.0);
        let most = places.reduce(f64::max).unwrap_or(0.0);
        match self {
            Self::Linear(_) => 0.0..(most * 1.08).max(1e-6),
            _ => (least - 0.01).floor()..(most + 0.01).ceil(),
        }
    }
}

fn draw_plot(area: &Area, x: Scale, y: Scale, series: &[Series]) -> Drawn {
    let placed = |series: &Series| -> Vec<(f64, f64)> {
        let points = series.points.iter().map(|point| (x.place(point.0), y.place(point.1)));
        points.filter(|point| point.0.is_finite() && point.1.is_finite()).collect()
    };
    let all: Vec<_> = series.iter().flat_map(placed).collect();
    let spans = (x.span(all.iter().map(|point| point.0)), y.span(all.iter().map(|point| point.1)));
    let mut chart = ChartBuilder::on(area)
        .x_label_area_size(40)
        .y_label_area_size(60)
        .build_cartesian_2d(spans.0, spans.1)?;
    (chart.configure_mesh().max_light_lines(0).bold_line_style(GRID))
        .label_style((FONT, 14).into_font().color(&INK))
        .x_desc(x.caption())
        .y_desc(y.caption())
        .x_label_formatter(&|&place| x.label(place))
        .y_label_formatter(&|&place| y.label(place))
        .draw()?;
    for series in series.iter().filter(|series| !series.points.is_empty()) {
        let (points, color) = (placed(series), series.role.color());
        if series.joined {
            chart.draw_series(LineSeries::new(points.clone(), color.stroke_width(2)))?;
        }
        let marked = points.into_iter().filter(|_| series.role != Role::Limit);
        (chart.draw_series(marked.map(|point| Circle::new(point, 3, color.filled())))?)
            .label(&series.name)
            .legend(move |(x, y)| Rectangle::new([(x, y - 2), (x + 16, y + 2)], color.filled()));
    }
    (chart.configure_series_labels().position(SeriesLabelPosition::UpperLeft))
        .label_font((FONT, 14).into_font().color(&INK))
        .draw()
}

fn label_width(bars: &[Bar]) -> u32 {
    bars.iter().map(|bar| bar.label.chars().count() as u32).max().unwrap_or(0) * CHARACTER
}

/// Bars grow from a ratio of 1 on a log scale, so that half as fast looks as large as twice as fast.
fn draw_bars(area: &Area, bars: &[Bar]) -> Drawn {
    let scale = Scale::Log2("times as fast as the peer");
    let place = |bar: &Bar| scale.place(bar.ratio.clamp(1e-6, 1e6));
    let span = scale
        .span(bars.iter().map(|bar| place(bar) + 0.5).chain(bars.iter().map(place)).chain([0.0]));
    let (left, rows) = (span.start, bars.len() as f64);
    let mut chart = ChartBuilder::on(area)
        .x_label_area_size(40)
        .margin_left(label_width(bars))
        .build_cartesian_2d(span, 0.0..rows)?;
    let font = (FONT, 14).into_font().color(&INK);
    (chart.configure_mesh().disable_y_mesh().max_light_lines(0).bold_line_style(GRID))
        .label_style(font.clone())
        .x_desc(scale.caption())
        .x_label_formatter(&|&place| scale.label(place))
        .draw()?;
    for (index, bar) in bars.iter().enumerate() {
        let (middle, end) = (rows - index as f64 - 0.5, place(bar));
        let color = if bar.ratio >= 1.0 { Role::Ours } else { Role::Peer }.color();
        chart.draw_series([Rectangle::new(
            [(0.0, middle - 0.35), (end, middle + 0.35)],
            color.filled(),
        )])?;
        let texts = [
            (bar.label.clone(), left, -6, HPos::Right),
            (format!("{:.2}×", bar.ratio), end.max(0.0), 4, HPos::Left),
        ];
        for (text, place, gap, side) in texts {
            let (x, y) = chart.backend_coord(&(place, middle));
            let (origin, style) = (area.get_base_pixel(), font.pos(Pos::new(side, VPos::Center)));
            area.draw_text(&text, &style, (x + gap - origin.0, y - origin.1))?;
        }
    }
    Ok(())
}
