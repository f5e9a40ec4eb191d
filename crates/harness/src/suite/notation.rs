//! How names, numbers and ranges are written.

/// The most cases in one run, and so the most values in one range.
pub const MAX_CASES: usize = 100_000;

/// A name as it is compared: letter case, outer spaces and `-` against `_` do not matter.
pub fn canonical(name: &str) -> String {
    name.trim().to_lowercase().replace('-', "_")
}

/// A count such as `1000`, `1e6`, `1.5M`, `128MiB`, `2^20` or `2^20-1`.
///
/// ```
/// assert_eq!(warpsmith_harness::parse_count("4Ki"), Ok(4096));
/// ```
pub fn parse_count(text: &str) -> Result<u64, String> {
    let compact: String = text.to_lowercase().split_whitespace().collect();
    let count = match compact.rfind(['+', '-']).map(|sign| compact.split_at(sign)) {
        Some((base, change)) => term(base).zip(term(&change[1..])).and_then(|(base, amount)| {
            if change.starts_with('+') {
                base.checked_add(amount)
            } else {
                base.checked_sub(amount)
            }
        }),
        None => term(&compact),
    };
    count.ok_or_else(|| {
        format!(
            "`{}` is not a count from 0 to 2^64-1, such as 1000, 4k, 1Mi or 2^20+1",
            text.trim()
        )
    })
}

fn term(text: &str) -> Option<u64> {
    if let Some((base, exponent)) = text.split_once('^') {
        return base.parse::<u64>().ok()?.checked_pow(exponent.parse().ok()?);
    }
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let scale: u128 = match unit.strip_suffix('b').unwrap_or(unit) {
        "" => 1,
        "k" => 1_000,
        "m" => 1_000_000,
        "g" => 1_000_000_000,
        "ki" => 1 << 10,
        "mi" => 1 << 20,
        "gi" => 1 << 30,
        _ => 10u128.checked_pow(unit.strip_prefix('e')?.parse().ok()?)?,
    };
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let scaled = format!("{whole}{fraction}").parse::<u128>().ok()?.checked_mul(scale)?;
    let divisor = 10u128.checked_pow(fraction.len() as u32)?;
    scaled.is_multiple_of(divisor).then(|| (scaled / divisor).try_into().ok())?
}

/// One count, or the range `first:last`, `first:last:step` or `first:last:xFACTOR`.
///
/// ```
/// assert_eq!(warpsmith_harness::parse_counts("8:24:8"), Ok(vec![8, 16, 24]));
/// ```
pub fn parse_counts(text: &str) -> Result<Vec<u64>, String> {
    let (first, last, step) = match text.split(':').map(str::trim).collect::<Vec<_>>()[..] {
        [only] => return Ok(vec![parse_count(only)?]),
        [first, last] => (parse_count(first)?, parse_count(last)?, "1"),
        [first, last, step] => (parse_count(first)?, parse_count(last)?, step),
        _ => return Err(format!("`{text}` is not a range; write first:last:step")),
    };
    let (factor, increment) = match step.strip_prefix(['x', 'X', '*']) {
        Some(factor) => (parse_count(factor)?, 0),
        None => (1, parse_count(step)?),
    };
    let next = |&count: &u64| count.checked_mul(factor)?.checked_add(increment);
    if first > last || next(&first).is_some_and(|second| second <= first) {
        return Err(format!("the range `{text}` does not rise from its first value to its last"));
    }
    let counts = std::iter::successors(Some(first), next).take_while(|&count| count <= last);
    let counts: Vec<_> = counts.take(MAX_CASES + 1).collect();
    if counts.len() > MAX_CASES {
        return Err(format!("the range `{text}` has more than the limit of {MAX_CASES} values"));
    }
    Ok(counts)
}

/// A count as [`parse_count`] reads it, with large powers of two and their neighbours named so.
pub fn show_count(count: u64) -> String {
    let near = [(0, ""), (-1, "+1"), (1, "-1")].into_iter().find_map(|(change, suffix)| {
        let power = count.checked_add_signed(change)?;
        (power.is_power_of_two() && power > 10_000).then(|| format!("2^{}{suffix}", power.ilog2()))
    });
    near.unwrap_or_else(|| count.to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_counts_in_every_notation() {
        let read = ["7", " 4K ", "1.5M", "128 MiB", "1e3", "2^20", "2^32 + 1", "1ki-1"];
        let counts = [7, 4000, 1_500_000, 128 << 20, 1000, 1 << 20, (1 << 32) + 1, 1023];
        assert_eq!(read.map(|text| parse_count(text).unwrap()), counts);
        assert_eq!(counts.map(|count| parse_count(&show_count(count)).unwrap()), counts);
    }

    #[test]
    fn refuses_what_is_not_a_count() {
        for text in ["", "-1", "1.5", "2^64", "k", "1x", "1-2", "1e99", "é", "1+é"] {
            assert!(parse_count(text).is_err(), "{text}");
        }
    }

    #[test]
    fn ranges_add_or_multiply() {
        assert_eq!(parse_counts("1k:3500:1k").unwrap(), [1000, 2000, 3000]);
        assert_eq!(parse_counts("2^4:2^8:x4").unwrap(), [16, 64, 256]);
        assert_eq!(parse_counts("0:2").unwrap(), [0, 1, 2]);
    }

    #[test]
    fn refuses_ranges_that_never_end_or_are_too_long() {
        for text in ["1:9:0", "0:9:x2", "1:9:x1", "9:1", "1:2^60", "1:2:3:4"] {
            assert!(parse_counts(text).is_err(), "{text}");
        }
    }
}
