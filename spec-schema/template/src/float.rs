//! Go's spellings of a float that is finite and not negative.

/// Every digit of a float beyond this many is zero.
pub(super) const MAX_DIGITS: usize = 1100;

/// `%f`
pub(super) fn fixed(number: f64, decimals: usize) -> String {
    let exact = decimals.min(MAX_DIGITS);
    format!("{number:.exact$}") + &"0".repeat(decimals - exact)
}

/// `%e`
pub(super) fn scientific(number: f64, decimals: usize) -> String {
    let (digits, exponent) = digits(number, Some(decimals));
    with_exponent(&digits, exponent)
}

/// `%g` and `%v`. Without a precision, the fewest digits that identify the number.
pub(crate) fn general(number: f64, precision: Option<usize>) -> String {
    let precision = precision.map(|precision| precision.clamp(1, MAX_DIGITS));
    let (digits, exponent) = digits(number, precision.map(|precision| precision - 1));
    let digits = &digits[..digits.trim_end_matches('0').len().max(1)];
    let magnitude = exponent.unsigned_abs();
    if exponent < -4 || (exponent > 0 && magnitude >= precision.unwrap_or(6)) {
        with_exponent(digits, exponent)
    } else if exponent < 0 {
        format!("0.{}{digits}", "0".repeat(magnitude - 1))
    } else if digits.len() > magnitude + 1 {
        format!("{}.{}", &digits[..=magnitude], &digits[magnitude + 1..])
    } else {
        format!("{digits}{}", "0".repeat(magnitude + 1 - digits.len()))
    }
}

/// The `#` flag: a decimal point always, and trailing zeros up to `significant` digits.
pub(super) fn with_point(text: &str, significant: usize) -> String {
    let (mantissa, exponent) = text.split_at(text.find('e').unwrap_or(text.len()));
    let present = mantissa.trim_start_matches(['0', '.']).bytes().filter(u8::is_ascii_digit).count().max(1);
    let point = if mantissa.contains('.') { "" } else { "." };
    format!("{mantissa}{point}{}{exponent}", "0".repeat(significant.saturating_sub(present)))
}

/// The significant digits, and the power of ten of the first.
fn digits(number: f64, decimals: Option<usize>) -> (String, isize) {
    let text = match decimals {
        Some(decimals) => format!("{number:.*e}", decimals.min(MAX_DIGITS)),
        None => format!("{number:e}"),
    };
    let (mantissa, exponent) = text.split_once('e').unwrap_or((&text, "0"));
    let zeros = "0".repeat(decimals.unwrap_or(0).saturating_sub(MAX_DIGITS));
    (mantissa.replace('.', "") + &zeros, exponent.parse().unwrap_or(0))
}

fn with_exponent(digits: &str, exponent: isize) -> String {
    let (first, rest) = digits.split_at(1);
    format!("{first}{}{rest}e{exponent:+03}", if rest.is_empty() { "" } else { "." })
}
