//! Reads the comment above a definition, with Pine's annotations such as `//@function` and `//@param`.

#[derive(Default)]
pub struct DocComment<'a> {
    /// Each annotation without its `@`, with its words. Plain text has the annotation "".
    entries: Vec<(&'a str, Vec<&'a str>)>,
}

impl<'a> DocComment<'a> {
    /// Reads the comment lines just above a definition that starts its line at `offset`.
    pub fn above(text: &'a str, offset: u32) -> Self {
        let before = text.get(..offset as usize).unwrap_or_default().trim_end_matches([' ', '\t']);
        let Some(above) = before.strip_suffix('\n') else { return Self::default() };
        let lines: Vec<_> = above.rsplit('\n').map_while(|line| line.trim().strip_prefix("//")).collect();
        let mut entries = vec![("", Vec::new())];
        // A line with no letters or digits is a ruler.
        for line in lines.into_iter().rev().filter(|line| line.contains(char::is_alphanumeric)) {
            let mut words = line.trim_start_matches('/').split_whitespace().peekable();
            if let Some(annotation) = words.next_if(|word| word.starts_with('@')) {
                let is_directive = annotation.starts_with("@version");
                entries.push((if is_directive { "" } else { &annotation[1..] }, Vec::new()));
                if is_directive {
                    continue;
                }
            }
            if let Some((_, entry)) = entries.last_mut() {
                entry.extend(words);
            }
        }
        Self { entries }
    }

    /// The text about the definition itself, in paragraphs.
    pub fn summary(&self) -> String {
        let paragraph = |(annotation, words): &(&str, Vec<&str>)| match *annotation {
            _ if words.is_empty() => None,
            "" | "function" | "type" | "enum" | "variable" => Some(words.join(" ")),
            "returns" => Some(format!("Returns: {}", words.join(" "))),
            _ => None,
        };
        self.entries.iter().filter_map(paragraph).collect::<Vec<_>>().join("\n\n")
    }

    /// The text about one of the definition's parameters, fields or members.
    pub fn about(&self, name: &str) -> String {
        let text = |(annotation, words): &(&str, Vec<&str>)| match (*annotation, words.split_first()) {
            ("param" | "field", Some((first, rest))) if *first == name => Some(rest.join(" ")),
            _ => None,
        };
        self.entries.iter().find_map(text).unwrap_or_default()
    }
}
