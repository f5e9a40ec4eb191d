//! Matrix products and convolutions against plain loops, on the default device.

mod convolutions;
mod products;
mod refusals;
