//! Amounts of money, as people are shown them.

/// A model call often costs less than a cent, which must not read as nothing.
pub fn dollars(amount: f64) -> String {
    let digits = if amount > 0.0 && amount < 0.1 { 4 } else { 2 };
    format!("${amount:.digits$}")
}
