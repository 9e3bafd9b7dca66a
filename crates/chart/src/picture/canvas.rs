//! Draws shapes and text on a bitmap. The bitmap is twice the final size, and is scaled down to smooth the edges.

use std::sync::Once;

use pineforge_runtime::color::Color;
use plotters::backend::{BitMapBackend, DrawingBackend};
use plotters::style::text_anchor::{HPos, Pos, VPos};
use plotters::style::{Color as _, FontDesc, FontStyle, RGBAColor, register_font};

/// The subpixels to a pixel, along each axis. [`Bitmap::png`] assumes 2.
const SCALE: usize = 2;
const CHANNELS: usize = 3;
const FONT: &str = "pineforge";

/// An x and a y in the picture's pixels, from the canvas's top left.
pub type PixelPoint = (f64, f64);

pub struct Bitmap {
    width: usize,
    pixels: Vec<u8>,
}

impl Bitmap {
    pub fn white(width: usize, height: usize) -> Self {
        Self { width, pixels: vec![u8::MAX; width * height * SCALE * SCALE * CHANNELS] }
    }

    /// Returns a canvas for a full-width band of the bitmap. Drawing is clipped to the band.
    pub fn band(&mut self, top: usize, height: usize) -> Canvas<'_> {
        let row = self.width * SCALE * SCALE * CHANNELS;
        let size = ((self.width * SCALE) as u32, (height * SCALE) as u32);
        let backend = BitMapBackend::with_buffer(&mut self.pixels[top * row..(top + height) * row], size);
        Canvas { backend, width: self.width as f64, height: height as f64 }
    }

    /// Averages each square of four subpixels into one pixel, and encodes the result.
    pub fn png(&self) -> Result<Vec<u8>, png::EncodingError> {
        let row = self.width * SCALE * CHANNELS;
        let mut small = Vec::with_capacity(self.pixels.len() / (SCALE * SCALE));
        for rows in self.pixels.chunks_exact(SCALE * row) {
            let (upper, lower) = (rows[..row].as_chunks::<6>().0, rows[row..].as_chunks::<6>().0);
            for (a, b) in upper.iter().zip(lower) {
                let mean = |at: usize| {
                    ((a[at] as u16 + a[at + 3] as u16 + b[at] as u16 + b[at + 3] as u16) / 4) as u8
                };
                small.extend_from_slice(&[mean(0), mean(1), mean(2)]);
            }
        }
        let (mut file, height) = (Vec::new(), small.len() / (self.width * CHANNELS));
        let mut encoder = png::Encoder::new(&mut file, self.width as u32, height as u32);
        encoder.set_color(png::ColorType::Rgb);
        encoder.set_compression(png::Compression::Fast);
        let mut writer = encoder.write_header()?;
        writer.write_image_data(&small)?;
        writer.finish()?;
        Ok(file)
    }
}

#[derive(Clone, Copy)]
pub struct Pen {
    pub color: Color,
    pub width: f64,
    /// The length of a dash and of the gap after it.
    pub dashes: Option<(f64, f64)>,
}

impl Pen {
    pub fn thin(color: Color) -> Self {
        Self { color, width: 1.0, dashes: None }
    }

    /// `style` is one of Pine's line styles.
    pub fn new(color: Color, width: i64, style: &str) -> Self {
        let width = width.clamp(1, 30) as f64;
        let dashes = match style {
            "dashed" => Some((4.0 + width, 3.0 + width)),
            "dotted" => Some((width, 2.0 + width)),
            _ => None,
        };
        Self { color, width, dashes }
    }
}

/// A surface that accepts any coordinates: shapes are clipped to it, and those with an na coordinate are skipped.
/// The backend's errors are ignored, since drawing on a bitmap in memory cannot fail.
pub struct Canvas<'a> {
    backend: BitMapBackend<'a>,
    pub width: f64,
    pub height: f64,
}

impl Canvas<'_> {
    /// Fills the rectangle between two corners. It is at least one subpixel wide and high.
    pub fn fill(&mut self, one: PixelPoint, other: PixelPoint, color: Color) {
        let span = |a: f64, b: f64, limit: f64| {
            let (low, high) = (to_subpixels(a.min(b).max(0.0)), to_subpixels(a.max(b).min(limit)));
            (!(a - b).is_nan() && a.max(b) >= 0.0 && low < to_subpixels(limit))
                .then_some((low, high.max(low + 1)))
        };
        if let Some((x, y)) = span(one.0, other.0, self.width).zip(span(one.1, other.1, self.height))
            && is_visible(color)
        {
            self.backend.draw_rect((x.0, y.0), (x.1, y.1), &to_rgba(color), true).ok();
        }
    }

    pub fn frame(&mut self, (left, top): PixelPoint, (right, bottom): PixelPoint, pen: Pen) {
        let corners = [(left, top), (right, top), (right, bottom), (left, bottom), (left, top)];
        corners.windows(2).for_each(|side| self.line(side[0], side[1], pen));
    }

    pub fn line(&mut self, from: PixelPoint, to: PixelPoint, pen: Pen) {
        let Some((from, to)) = self.clip(from, to).filter(|_| is_visible(pen.color)) else { return };
        let length = libm::hypot(to.0 - from.0, to.1 - from.1);
        let (dash, gap) = pen.dashes.unwrap_or((length, 1.0));
        let along = |distance: f64| {
            (from.0 + (to.0 - from.0) * distance / length, from.1 + (to.1 - from.1) * distance / length)
        };
        // The dashes' phase comes from x, so that the pattern continues across the short segments of a plot.
        let mut start = if pen.dashes.is_some() { -(from.0 % (dash + gap)).abs() } else { 0.0 };
        while start < length {
            if start + dash > 0.0 {
                self.stroke(along(start.max(0.0)), along((start + dash).min(length)), pen);
            }
            start += dash + gap;
        }
    }

    fn stroke(&mut self, from: PixelPoint, to: PixelPoint, Pen { color, width, .. }: Pen) {
        let half = width / 2.0;
        if from.1 == to.1 {
            self.fill((from.0, from.1 - half), (to.0, to.1 + half), color);
        } else if from.0 == to.0 {
            self.fill((from.0 - half, from.1), (to.0 + half, to.1), color);
        } else {
            // A polygon includes its edges, which adds a subpixel to its width, so it is made slightly narrower.
            let reach = (half - 0.15) / (to.0 - from.0).hypot(to.1 - from.1);
            let (dx, dy) = ((to.1 - from.1) * reach, (from.0 - to.0) * reach);
            let corners = [(from, 1.0), (to, 1.0), (to, -1.0), (from, -1.0)];
            self.polygon(&corners.map(|((x, y), side)| (x + side * dx, y + side * dy)), color);
        }
    }

    /// Fills between two straight edges, each given by its y at `left` and its y at `right`.
    pub fn fill_between(
        &mut self,
        (left, right): (f64, f64),
        one: (f64, f64),
        other: (f64, f64),
        color: Color,
    ) {
        if (right - left).is_nan() {
            return;
        }
        for column in left.max(0.0).round() as i32..right.min(self.width).round() as i32 {
            let x = f64::from(column);
            let height = |(start, end): (f64, f64)| start + (end - start) * (x + 0.5 - left) / (right - left);
            self.fill((x, height(one)), (x + 1.0, height(other)), color);
        }
    }

    pub fn polygon(&mut self, corners: &[PixelPoint], color: Color) {
        let near = |value: f64, limit: f64| to_subpixels(value.clamp(-4.0 * limit, 5.0 * limit));
        if is_visible(color) && corners.iter().all(|(x, y)| !(x + y).is_nan()) {
            let dots = corners.iter().map(|&(x, y)| (near(x, self.width), near(y, self.height)));
            self.backend.fill_polygon(dots.collect::<Vec<_>>(), &to_rgba(color)).ok();
        }
    }

    pub fn disc(&mut self, (x, y): PixelPoint, radius: f64, color: Color) {
        let turns = (0..16).map(|step| (f64::from(step) * std::f64::consts::FRAC_PI_8).sin_cos());
        if self.is_near((x, y)) {
            self.polygon(
                &turns.map(|(sin, cos)| (x + radius * cos, y + radius * sin)).collect::<Vec<_>>(),
                color,
            );
        }
    }

    /// Draws one line of text, starting at `x` and centred on `y`. Returns the x at which it ends.
    pub fn text(&mut self, text: &str, (x, y): PixelPoint, size: f64, color: Color) -> f64 {
        let text = printable(text);
        if is_visible(color) && self.is_near((x, y)) {
            let style = font(size).color(&to_rgba(color)).pos(Pos::new(HPos::Left, VPos::Center));
            self.backend.draw_text(&text, &style, (to_subpixels(x), to_subpixels(y + size * 0.15))).ok();
        }
        x + text_width(&text, size)
    }

    /// Draws lines of text centred on `middle`. `align` is `left`, `center` or `right`.
    pub fn paragraph(&mut self, text: &str, middle: PixelPoint, size: f64, align: &str, color: Color) {
        let (width, height) = paragraph_size(text, size);
        for (row, line) in text.lines().enumerate() {
            let x = middle.0 - width / 2.0 + (width - text_width(line, size)) * alignment_fraction(align);
            self.text(line, (x, middle.1 - height / 2.0 + (row as f64 + 0.5) * size * 1.1), size, color);
        }
    }

    fn is_near(&self, (x, y): PixelPoint) -> bool {
        (-self.width..self.width + 20.0).contains(&x) && (-50.0..self.height + 50.0).contains(&y)
    }

    /// Returns the part of a segment that is on the canvas, by the Liang-Barsky algorithm.
    fn clip(&self, from: PixelPoint, to: PixelPoint) -> Option<(PixelPoint, PixelPoint)> {
        let (dx, dy) = (to.0 - from.0, to.1 - from.1);
        let (mut first, mut last) = (0.0_f64, 1.0_f64);
        for (start, change, limit) in [(from.0, dx, self.width), (from.1, dy, self.height)] {
            if !change.is_finite() || (change == 0.0 && !(0.0..=limit).contains(&start)) {
                return None;
            } else if change != 0.0 {
                let (enter, leave) = (-start / change, (limit - start) / change);
                (first, last) = (first.max(enter.min(leave)), last.min(enter.max(leave)));
            }
        }
        let along = |distance: f64| {
            (
                (from.0 + dx * distance).clamp(0.0, self.width),
                (from.1 + dy * distance).clamp(0.0, self.height),
            )
        };
        (first < last).then(|| (along(first), along(last)))
    }
}

/// Returns the fraction of the spare room that goes before an item with this alignment.
pub fn alignment_fraction(align: &str) -> f64 {
    match align {
        "left" | "top" => 0.0,
        "right" | "bottom" => 1.0,
        _ => 0.5,
    }
}

pub fn text_width(text: &str, size: f64) -> f64 {
    font(size).box_size(&printable(text)).map_or(0.0, |(width, _)| f64::from(width) / SCALE as f64)
}

pub fn paragraph_size(text: &str, size: f64) -> (f64, f64) {
    let width = text.lines().map(|line| text_width(line, size)).fold(0.0, f64::max);
    (width, text.lines().count() as f64 * size * 1.1)
}

/// Multiplies the colour's opacity by `factor`.
pub fn faded(color: Color, factor: f64) -> Color {
    color.bits().map_or(color, |bits| Color::rgba(bits & !0xFF | (f64::from(bits & 0xFF) * factor) as u32))
}

pub fn is_visible(color: Color) -> bool {
    color.bits().is_some_and(|bits| bits & 0xFF != 0)
}

/// Drops control characters, cuts the text to 300 characters, and replaces emoji, which the font lacks.
fn printable(text: &str) -> String {
    let shown = text.chars().filter(|&c| !c.is_control() && !matches!(c, '\u{FE0F}' | '\u{200D}')).take(300);
    let stand_in = |c| match c {
        '✅' => '✓',
        '❌' | '❎' => '✗',
        '⭐' => '★',
        '\u{1F000}'.. => '•',
        _ => c,
    };
    shown.map(stand_in).collect()
}

fn font(size: f64) -> FontDesc<'static> {
    static FONT_REGISTERED: Once = Once::new();
    FONT_REGISTERED.call_once(|| drop(register_font(FONT, FontStyle::Normal, dejavu::sans::regular())));
    FontDesc::new(FONT.into(), size * SCALE as f64, FontStyle::Normal)
}

fn to_rgba(color: Color) -> RGBAColor {
    let [red, green, blue, alpha] = color.bits().unwrap_or(0).to_be_bytes();
    RGBAColor(red, green, blue, 1.0).mix(f64::from(alpha) / 255.0)
}

fn to_subpixels(pixels: f64) -> i32 {
    (pixels * SCALE as f64).round() as i32
}
