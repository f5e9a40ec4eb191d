//! Matrix products against plain loops, on the default device.

mod products;
mod refusals;
