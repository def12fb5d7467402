//! Converting between digits and a number of any width, whose most significant byte comes first.

/// Decimals are worked on this many digits at a time, which leaves a `u64` room for a byte.
const DECIMAL_STEP: usize = 16;

/// The value of each hex digit, and `u8::MAX` for every other byte.
const DIGIT_VALUES: [u8; 256] = {
    let mut values = [u8::MAX; 256];
    let mut byte = 0;
    while byte < 256 {
        if let Some(value) = (byte as u8 as char).to_digit(16) {
            values[byte] = value as u8;
        }
        byte += 1;
    }
    values
};

/// Fills `number` from digits of `BITS` bits each. Returns whether they are such digits, and fit.
#[inline]
pub fn parse_digits<const BITS: usize>(digits: &[u8], number: &mut [u8]) -> bool {
    let digits_per_byte = 8 / BITS;
    if digits.is_empty() || digits.len() > digits_per_byte * number.len() {
        return false;
    }
    let zero_bytes = number.len() - digits.len().div_ceil(digits_per_byte);
    let (zeros, bytes) = number.split_at_mut(zero_bytes);
    zeros.iter_mut().for_each(|byte| *byte = 0);

    // A bad digit leaves a high bit here, so the loop needs no branch for it.
    let mut seen = 0;
    for (byte, digits) in bytes.iter_mut().rev().zip(digits.rchunks(digits_per_byte)) {
        *byte = 0;
        for &digit in digits {
            let value = DIGIT_VALUES[usize::from(digit)];
            *byte = *byte << BITS | value;
            seen |= value;
        }
    }
    seen >> BITS == 0
}

/// Writes all of `number` in digits of `BITS` bits each.
pub fn write_digits<const BITS: usize>(number: &[u8], out: &mut Vec<u8>) {
    let mask = (1 << BITS) - 1;
    for &byte in number {
        let digit = |shift: usize| b"0123456789abcdef"[usize::from(byte) >> shift & mask];
        out.extend((0..8).step_by(BITS).rev().map(digit));
    }
}

/// Fills `number` from a decimal, in two's complement if that is negative. Returns whether `text` is
/// a decimal, and fits.
pub fn parse_decimal(text: &[u8], number: &mut [u8]) -> bool {
    let is_negative = text.starts_with(b"-");
    let ([b'-' | b'+', digits @ ..] | digits) = text;
    if digits.is_empty() || !digits.iter().all(u8::is_ascii_digit) {
        return false;
    }

    number.fill(0);
    for step in digits.chunks(DECIMAL_STEP) {
        let scale = 10u64.pow(step.len() as u32);
        let mut carry = step.iter().fold(0, |value, digit| 10 * value + u64::from(digit - b'0'));
        for byte in number.iter_mut().rev() {
            carry += u64::from(*byte) * scale;
            *byte = carry as u8;
            carry >>= 8;
        }
        if carry != 0 {
            return false;
        }
    }

    if is_negative && !is_zero(number) {
        negate(number);
        return has_sign_bit(number);
    }
    true
}

/// Writes `number` as a decimal. If it `is_signed`, it is in two's complement.
pub fn write_decimal(number: &[u8], is_signed: bool, out: &mut Vec<u8>) {
    const SCALE: u64 = 10u64.pow(DECIMAL_STEP as u32);
    let mut quotient = number.to_vec();
    if is_signed && has_sign_bit(number) {
        negate(&mut quotient);
        out.push(b'-');
    }

    // Division gives the last digits first, so they are reversed at the end.
    let start = out.len();
    while out.len() == start || !is_zero(&quotient) {
        let mut remainder = 0;
        for byte in &mut quotient {
            let value = remainder << 8 | u64::from(*byte);
            *byte = (value / SCALE) as u8;
            remainder = value % SCALE;
        }
        for _ in 0..DECIMAL_STEP {
            out.push(b'0' + (remainder % 10) as u8);
            remainder /= 10;
        }
    }
    let leading_zeros = out[start + 1..].iter().rev().take_while(|&&digit| digit == b'0').count();
    out.truncate(out.len() - leading_zeros);
    out[start..].reverse();
}

fn is_zero(number: &[u8]) -> bool {
    number.iter().all(|&byte| byte == 0)
}

fn has_sign_bit(number: &[u8]) -> bool {
    number[0] >> 7 == 1
}

fn negate(number: &mut [u8]) {
    let mut carry = true;
    for byte in number.iter_mut().rev() {
        let (sum, has_overflowed) = (!*byte).overflowing_add(u8::from(carry));
        *byte = sum;
        carry = has_overflowed;
    }
}
