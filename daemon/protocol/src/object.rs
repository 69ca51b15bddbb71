use std::borrow::Cow;
use std::collections::HashSet;
use std::fmt;

/// Of the objects and arrays that are split. Each part takes many times the memory of its text.
const MAX_PARTS: usize = 100_000;

#[derive(Debug, thiserror::Error)]
pub enum JsonError {
    #[error("it is not valid JSON")]
    Syntax,
    #[error("an object is expected")]
    NotObject,
    #[error("an object has the same key twice")]
    DuplicateKey,
    #[error("an object has more than {MAX_PARTS} members")]
    TooWide,
}

/// One level of a JSON object, with its values left as text. Unedited, it displays as it was read.
#[derive(Debug, Clone, Default)]
pub struct Object<'a> {
    original: Option<&'a str>,
    members: Vec<Member<'a>>,
}

#[derive(Debug, Clone)]
struct Member<'a> {
    key: Cow<'a, str>,
    value: Cow<'a, str>,
}

impl<'a> Object<'a> {
    pub fn parse(text: &'a str) -> Result<Self, JsonError> {
        let (object, rest) = Self::leading(skip_space(text))?;
        if skip_space(rest).is_empty() { Ok(object) } else { Err(JsonError::Syntax) }
    }

    /// The object that `text` starts with, and what follows it.
    pub(crate) fn leading(text: &'a str) -> Result<(Self, &'a str), JsonError> {
        let mut members = Vec::with_capacity(6);
        let rest = scan(text, |key, rest| {
            if members.len() == MAX_PARTS {
                return Err(JsonError::TooWide);
            }
            let (value, rest) = leading_value(rest)?;
            members.push(Member { key, value: value.into() });
            Ok(rest)
        })?;
        let object = Self { original: Some(&text[..text.len() - rest.len()]), members };
        if object.repeats_key(|key| key.into()) {
            Err(JsonError::DuplicateKey)
        } else {
            Ok((object, rest))
        }
    }

    pub(crate) fn repeats_key(&self, fold: impl Fn(&str) -> Cow<str>) -> bool {
        let keys = self.members.iter().map(|member| fold(&member.key));
        if self.members.len() > 8 {
            return keys.collect::<HashSet<_>>().len() < self.members.len();
        }
        let mut folded: [Cow<str>; 8] = Default::default();
        keys.enumerate().any(|(index, key)| {
            folded[index] = key;
            folded[..index].contains(&folded[index])
        })
    }

    /// The member's JSON text. A null counts as absent.
    pub fn get(&self, key: &str) -> Option<&str> {
        self.iter()
            .find(|(name, _)| *name == key)
            .map(|(_, value)| value)
            .filter(|value| *value != "null")
    }

    pub fn has(&self, key: &str) -> bool {
        self.get(key).is_some()
    }

    pub fn is_true(&self, key: &str) -> bool {
        self.get(key) == Some("true")
    }

    pub fn string(&self, key: &str) -> Option<Cow<'_, str>> {
        unquote(self.get(key)?)
    }

    pub fn object(&self, key: &str) -> Option<Object<'_>> {
        Object::parse(self.get(key)?).ok()
    }

    /// The items of an array member; none if it is anything else.
    pub fn items(&self, key: &str) -> Vec<&str> {
        self.get(key).and_then(items).unwrap_or_default()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.members.iter().map(|member| (&*member.key, &*member.value))
    }

    /// The length of its text. After an edit, about that.
    pub fn size(&self) -> usize {
        let of_members = || self.iter().map(|(key, value)| key.len() + value.len() + 4).sum();
        self.original.map_or_else(of_members, str::len)
    }

    pub fn is_empty(&self) -> bool {
        self.members.is_empty()
    }

    /// `value` is JSON text.
    pub fn set(&mut self, key: impl Into<Cow<'a, str>>, value: impl Into<Cow<'a, str>>) {
        let (key, value) = (key.into(), value.into());
        self.original = None;
        match self.members.iter_mut().find(|member| member.key == key) {
            Some(member) => member.value = value,
            None => self.members.push(Member { key, value }),
        }
    }

    pub fn with(mut self, key: impl Into<Cow<'a, str>>, value: impl Into<Cow<'a, str>>) -> Self {
        self.set(key, value);
        self
    }

    pub fn remove(&mut self, key: &str) -> Option<Cow<'a, str>> {
        let index = self.members.iter().position(|member| member.key == key)?;
        self.original = None;
        Some(self.members.remove(index).value)
    }

    /// Edits an object member, which is created if need be and dropped if the edit empties it.
    pub fn edit(&mut self, key: &'a str, change: impl FnOnce(&mut Object<'_>)) {
        let parsed = self.get(key).map(Object::parse);
        let unreadable = matches!(parsed, Some(Err(_)));
        let mut inner = parsed
            .and_then(Result::ok)
            .unwrap_or_else(|| Object { original: Some("{}"), ..Object::default() });
        change(&mut inner);
        if inner.original.is_some() && !unreadable {
            return;
        }
        let text = (!inner.is_empty()).then(|| inner.to_string());
        drop(inner);
        match text {
            Some(text) => self.set(key, text),
            None => drop(self.remove(key)),
        }
    }

    /// Edits each object in an array member.
    pub fn edit_each(&mut self, key: &'a str, mut change: impl FnMut(&mut Object<'_>)) {
        let mut edited = false;
        let rewrite = |item| {
            let Ok(mut object) = Object::parse(item) else { return Cow::from(item) };
            change(&mut object);
            edited |= object.original.is_none();
            object.original.map_or_else(|| object.to_string().into(), Cow::from)
        };
        let rewritten: Vec<Cow<str>> = self.items(key).into_iter().map(rewrite).collect();
        if edited {
            let text = format!("[{}]", rewritten.join(","));
            self.set(key, text);
        }
    }

    /// Whether the text that it was read from contains `word`: a quick test before a deep edit.
    pub fn mentions(&self, key: &str, word: &str) -> bool {
        self.get(key)
            .is_some_and(|text| memchr::memmem::find(text.as_bytes(), word.as_bytes()).is_some())
    }
}

impl fmt::Display for Object<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(text) = self.original {
            return f.write_str(text);
        }
        f.write_str("{")?;
        for (index, (key, value)) in self.iter().enumerate() {
            if index > 0 {
                f.write_str(",")?;
            }
            if key.bytes().all(|byte| byte >= b' ' && byte != b'"' && byte != b'\\') {
                ["\"", key, "\":", value].iter().try_for_each(|part| f.write_str(part))?;
            } else {
                write!(f, "{}:{value}", quote(key))?;
            }
        }
        f.write_str("}")
    }
}

pub fn quote(text: &str) -> String {
    serde_json::to_string(text).expect("a string always serializes")
}

/// The content of a JSON string, given as valid JSON text.
pub fn unquote(json: &str) -> Option<Cow<'_, str>> {
    let inner = json.strip_prefix('"')?.strip_suffix('"')?;
    if inner.contains('\\') {
        serde_json::from_str::<String>(json).ok().map(Cow::from)
    } else {
        Some(inner.into())
    }
}

/// The items of a JSON array, as text. None if it is no array, or has too many.
pub fn items(json: &str) -> Option<Vec<&str>> {
    let (mut items, mut rest) = (Vec::new(), skip_space(skip_space(json).strip_prefix('[')?));
    while !rest.starts_with(']') && items.len() < MAX_PARTS {
        let item = if items.is_empty() { rest } else { rest.strip_prefix(',')? };
        let (item, after) = leading_value(item).ok()?;
        items.push(item);
        rest = skip_space(after);
    }
    skip_space(rest.strip_prefix(']')?).is_empty().then_some(items)
}

/// Walks the object that `text` starts with. `member` gets each key and the text from its value
/// on, and returns the text after that value. So a caller can go deeper in the same pass.
pub(crate) fn scan<'a>(
    text: &'a str,
    mut member: impl FnMut(Cow<'a, str>, &'a str) -> Result<&'a str, JsonError>,
) -> Result<&'a str, JsonError> {
    let mut rest = skip_space(text.strip_prefix('{').ok_or(JsonError::NotObject)?);
    if let Some(rest) = rest.strip_prefix('}') {
        return Ok(rest);
    }
    loop {
        let (key, after) = leading_value(rest)?;
        let key = unquote(key).ok_or(JsonError::Syntax)?;
        let value = skip_space(after).strip_prefix(':').ok_or(JsonError::Syntax)?;
        let after = skip_space(member(key, skip_space(value))?);
        match after.strip_prefix(',') {
            Some(next) => rest = skip_space(next),
            None => return after.strip_prefix('}').ok_or(JsonError::Syntax),
        }
    }
}

pub(crate) fn leading_value(text: &str) -> Result<(&str, &str), JsonError> {
    let text = skip_space(text);
    Ok(text.split_at(crate::value::length(text.as_bytes()).ok_or(JsonError::Syntax)?))
}

pub(crate) fn is_json(text: &str) -> bool {
    leading_value(text).is_ok_and(|(_, rest)| skip_space(rest).is_empty())
}

pub(crate) fn skip_space(text: &str) -> &str {
    let is_space = |byte: &u8| matches!(byte, b' ' | b'\t' | b'\n' | b'\r');
    &text[text.bytes().take_while(is_space).count()..]
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn values_keep_their_bytes_through_an_edit() {
        let text =
            r#"{ "n": 18446744073709551617, "a\"b": [ 1.50, "\u00e9" ], "_meta": {"x": 1} }"#;
        let mut object = Object::parse(text).unwrap();
        object.edit("_meta", |meta| drop(meta.remove("absent")));
        assert_eq!(object.to_string(), text);
        object.edit("_meta", |meta| drop(meta.remove("x")));
        assert_eq!(object.to_string(), r#"{"n":18446744073709551617,"a\"b":[ 1.50, "\u00e9" ]}"#);
    }

    proptest! {
        #[test]
        fn accepts_only_what_serde_json_accepts(text in r#"\{( |"a"|"b"|:|,|1|\[|\]|\{|\}|null|"a":1){0,8}\}"#) {
            let theirs = serde_json::from_str::<serde_json::Value>(&text);
            match Object::parse(&text) {
                Ok(object) => prop_assert_eq!(object.iter().count(), theirs.unwrap().as_object().unwrap().len()),
                Err(error) => prop_assert!(theirs.is_err() || matches!(error, JsonError::DuplicateKey)),
            }
        }
    }
}
