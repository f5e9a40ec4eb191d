//! What a call costs the host: choosing its config, finding its kernel and queueing it.

use super::{Reduce, Scan, Select, Transform};
use crate::Peers;
use crate::cases::Verified;
use warpsmith::Result;
use warpsmith_harness::{Axis, Case, CaseSet, Description, Setup, Suite, Trial};

pub(crate) struct ConfigDispatch(pub Peers);

impl Suite for ConfigDispatch {
    fn describe(&self) -> Description {
        let call = Axis::choice(
            "call",
            &["transform", "reduce", "scan", "select"],
            "the operation that is queued",
        );
        Description::new("config_dispatch", "The time that the host takes to queue a small call")
            .axes([Axis::n("1024"), Axis::item_type("u32"), call])
            .input("items")
            .output("result")
            .cases(CaseSet::Quick, "call=transform")
            .cases(CaseSet::Bench, "call=transform,reduce,scan,select")
            .verify(["call=transform,reduce,scan,select"])
    }

    fn prepare(&self, case: &Case, setup: &mut Setup) -> Result<Trial> {
        let peers = self.0.clone();
        let suite: &dyn Suite = match case.word("call")? {
            "transform" => &Transform(peers),
            "reduce" => &Reduce(peers),
            "scan" => &Scan(peers),
            _ => &Select(peers),
        };
        let n = case.count("n")?.to_string();
        let values = [("n", &*n), ("type", case.word("type")?)];
        Ok(suite.prepare(&suite.describe().case(values)?, setup)?.on_host_clock())
    }
}
