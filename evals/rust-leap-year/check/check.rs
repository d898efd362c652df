use dates::{calendar::is_leap_year, is_valid_date};

fn main() {
    assert_eq!([1600, 2000, 2024].map(is_leap_year), [true; 3]);
    assert_eq!([1900, 2023, 2100].map(is_leap_year), [false; 3]);
    assert!(is_valid_date(2000, 2, 29) && !is_valid_date(1900, 2, 29) && !is_valid_date(2000, 4, 31));
    println!("passed 405b9234");
}
