//! A benchmark's table: upstream's columns, and then ours.

use super::benchmark::{Benchmark, Pattern};
use crate::word;
use warpsmith_harness::Value;
use warpsmith_harness::ranks::figure;
use warpsmith_harness::record::Row;

/// The lines above the first row.
pub fn heading(benchmark: &Benchmark, first: &Row) -> String {
    let settings = first.axes.values().skip(1).map(|(axis, value)| format!(" {axis}={value}"));
    let mut lines = vec![format!("\n{}{}", word(benchmark.name), String::from_iter(settings))];
    let (meaning, columns) = match benchmark.shape.pattern {
        Pattern::Ping => (
            "An iteration is one operation and its local completion; Latency is half of it, as upstream.",
            ["Iters", "Latency(us)", "Iteration(us)"],
        ),
        Pattern::PingPong => (
            "Latency is one way: half of the round trip.",
            ["Iters", "Latency(us)", "Round_Trip(us)"],
        ),
        Pattern::Bandwidth => (
            "An iteration is one operation of each thread, or of each warp or block with --scope.",
            ["Num_Messages", "Bandwidth(MiB/s)", "Message_Rate(MPPS)"],
        ),
    };
    lines.push(format!("{meaning} Peer is its time for a whole iteration."));
    if first.axes.is("ranks", "processes_on_one_gpu") {
        lines.push("The processes share a GPU: without MPS they take turns, and a round trip waits for two.".into());
    }
    if benchmark.load.aggregates || benchmark.load.sharing.is_some() {
        lines.push("--gin_ag and --gin_rsm change nothing on these transports.".into());
    }
    let [count, first, second] = columns.map(String::from);
    lines.push(format!(
        "\n{}",
        line(["Size(B)".into(), count, first, second, "Peer(us)".into(), "Ratio".into()], "Status")
    ));
    lines.join("\n")
}

pub fn row(benchmark: &Benchmark, row: &Row) -> String {
    let size = match row.axes.get("n") {
        Some(Value::Count(size)) => size.to_string(),
        _ => String::new(),
    };
    let iterations = benchmark.iterations as usize;
    let (count, figures) = if benchmark.shape.pattern == Pattern::Bandwidth {
        let bandwidth = row.bytes_per_second().map(|bytes| bytes / f64::from(1 << 20));
        (
            iterations * benchmark.messages(),
            [bandwidth, row.items_per_second().map(|rate| rate / 1e6)],
        )
    } else {
        (iterations, [row.time_us.map(|time| time / 2.0), row.time_us])
    };
    let peer = row.peer.as_ref().map(|peer| peer.time_us);
    let [first, second, peer, ratio] =
        [figures[0], figures[1], peer, row.ratio].map(|value| value.map_or("-".into(), figure));
    let text = line([size, count.to_string(), first, second, peer, ratio], &row.status.to_string());
    row.message.iter().fold(text, |text, message| format!("{text}\n  {message}"))
}

fn line([size, count, first, second, peer, ratio]: [String; 6], status: &str) -> String {
    format!("{size:>10} {count:>13} {first:>17} {second:>19} {peer:>10} {ratio:>7}  {status}")
}

#[cfg(test)]
mod tests {
    use super::super::flags::{Load, Name};
    use super::*;
    use warpsmith_harness::Work;

    fn cells(name: Name, load: Load, items: usize) -> String {
        let benchmark = Benchmark::new(name, &load, None).unwrap();
        let work = Some(Work { items, bytes: items << 20, ..Work::default() });
        let axes = [("n", Value::Count(1 << 20))].into_iter().collect();
        let text = row(&benchmark, &Row { axes, work, time_us: Some(8.0), ..Row::default() });
        text.split_whitespace().take(4).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn the_first_columns_follow_upstreams_formulas() {
        assert_eq!(cells(Name::PutPingPong, Load::default(), 2), "1048576 500 4.000 8.000");
        let load = Load { blocks: Some(2), threads: Some(8), ..Load::default() };
        assert_eq!(cells(Name::PutBandwidth, load, 16), "1048576 8000 2000000 2.000");
    }
}
