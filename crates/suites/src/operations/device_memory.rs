//! The copy whose speed is the limit for all that memory bounds.

use crate::cases::Verified;
use crate::items::{Flow, Items};
use warpsmith::{Device, Result};
use warpsmith_harness::{Case, CaseSet, Description, Expected, Setup, Suite, Trial, Work};

pub(crate) struct DeviceMemory;

impl Suite for DeviceMemory {
    fn describe(&self) -> Description {
        Description::new("device_memory", "Copies an array: the baseline for memory bandwidth")
            .axes(Items::axes())
            .input("items")
            .output("items")
            .cases(CaseSet::Quick, "n=2^20")
            .cases(CaseSet::Bench, "n=2^16:2^28:x16")
            .verify(["n=0,1,1000,2^16+77 type=u8,u32,u64x4 offset=0,1"])
    }

    fn prepare(&self, case: &Case, setup: &mut Setup) -> Result<Trial> {
        let items = Items::new("items", case, setup)?;
        let flow = Flow::new("items", &items.input, items.element(), case, setup)?;
        let work = Work::moving(items.len(), flow.size());
        let call = move |device: &Device| device.copy(&flow.source, &flow.target);
        Ok(Trial::new(work, call, move || Ok(vec![Expected::exactly(items.input.host)])))
    }
}
