//! A picture of the field.

use plotters::style::colors::colormaps::ViridisRGB;
use rayon::prelude::*;
use std::io::{self, Write};
use warpsmith_harness::HostArray;

const LONGEST_SIDE: usize = 1024;

/// A PNG with y upwards, from dark at the least value to yellow at the greatest. A pixel is a point, or
/// for a large field the mean of a square of them.
pub fn write(field: &HostArray, file: impl Write) -> io::Result<()> {
    let (rows, columns) = (field.shape()[0], field.shape()[1]);
    let side = rows.max(columns).div_ceil(LONGEST_SIDE);
    let [height, width] = [rows, columns].map(|len| len.div_ceil(side));
    let mean = |pixel: usize| {
        let span = |place: usize, len: usize| place * side..len.min((place + 1) * side);
        let (ys, xs) = (span(height - 1 - pixel / width, rows), span(pixel % width, columns));
        let count = (ys.len() * xs.len()) as f64;
        ys.flat_map(|y| xs.clone().map(move |x| field.float(y * columns + x))).sum::<f64>() / count
    };
    let means: Vec<f64> = (0..height * width).into_par_iter().map(mean).collect();
    let least = means.iter().copied().fold(f64::INFINITY, f64::min);
    let range = means.iter().fold(f64::MIN_POSITIVE, |range, mean| range.max(mean - least));
    let colours = means.iter().map(|mean| ViridisRGB::get_color((mean - least) / range));
    let pixels = Vec::from_iter(colours.flat_map(|colour| [colour.0, colour.1, colour.2]));

    let mut encoder = png::Encoder::new(file, width as u32, height as u32);
    encoder.set_color(png::ColorType::Rgb);
    let mut writer = encoder.write_header()?;
    writer.write_image_data(&pixels)?;
    Ok(writer.finish()?)
}
