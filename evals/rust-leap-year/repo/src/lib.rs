pub mod calendar;

pub fn is_valid_date(year: u32, month: u32, day: u32) -> bool {
    (1..=12).contains(&month) && (1..=calendar::days_in_month(year, month)).contains(&day)
}
