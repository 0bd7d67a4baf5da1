//! Finds members in JSON text, without a parser, which the default build does not have.
//!
//! Nothing is validated, copied or unescaped. Broken text gives fewer members.

/// The members of an object with their keys, or the elements of an array with empty ones. Each
/// value is its text.
pub(super) fn members(json: &str) -> impl Iterator<Item = (&str, &str)> {
    let json = json.trim_start_matches('\u{feff}').trim_start();
    let mut rest = json.strip_prefix(['{', '[']).unwrap_or("");
    std::iter::from_fn(move || {
        let key = if json.starts_with('{') { take_value(&mut rest)? } else { "" };
        Some((key.trim_matches('"'), take_value(&mut rest)?))
    })
}

/// The value of an object's own member, in any letter case.
pub(super) fn member<'a>(json: &'a str, key: &str) -> Option<&'a str> {
    members(json).find(|(own, _)| own.eq_ignore_ascii_case(key)).map(|(_, value)| value)
}

/// Whether a value has nothing to say.
pub(super) fn is_blank(value: &str) -> bool {
    matches!(value, "null" | "false" | "0" | "\"\"")
        || value.starts_with(['{', '[']) && members(value).next().is_none()
}

/// Whether the text is made of objects or arrays that are all closed. `None` if it begins with
/// neither.
pub(super) fn is_closed(text: &str) -> Option<bool> {
    let mut rest = Some(text.trim()).filter(|text| text.starts_with(['{', '[']))?;
    while rest.trim_start().starts_with(['{', '[']) {
        if take_value(&mut rest).is_none() {
            return Some(false);
        }
    }
    Some(true)
}

/// Takes the next key or value off the text, if it ends there.
fn take_value<'a>(rest: &mut &'a str) -> Option<&'a str> {
    let text = rest.trim_start_matches(|c: char| c.is_whitespace() || c == ',' || c == ':');
    let (mut depth, mut is_quoted, mut is_escaped) = (0usize, false, false);
    let length = match text.starts_with(['{', '[', '"']) {
        false => text.find([',', '}', ']']).filter(|length| *length > 0)?,
        true => {
            1 + text.bytes().position(|byte| {
                match byte {
                    _ if is_escaped => is_escaped = false,
                    b'"' => is_quoted = !is_quoted,
                    _ if is_quoted => is_escaped = byte == b'\\',
                    b'{' | b'[' => depth += 1,
                    b'}' | b']' => depth -= 1,
                    _ => {}
                }
                depth == 0 && !is_quoted
            })?
        }
    };
    *rest = &text[length..];
    Some(text[..length].trim_end())
}
