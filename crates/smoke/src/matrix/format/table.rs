//! Declares a TOML table once, for its struct, its reader and its schema.

use serde_json::{Map, Value as Json, json};

use super::{Definitions, Node, TomlValue, described};

/// A type that is read from the keys of a table. [`table!`] and [`one_of!`] implement it.
pub(crate) trait TomlTable: Sized {
    /// Its name among the schema's definitions.
    const NAME: &str;
    /// The lines of its doc comment.
    const DOC: &[&str];

    /// Its keys, in alphabetical order.
    fn keys() -> Vec<&'static str>;

    /// Reads its own keys from the table at `node`, and leaves any others alone.
    fn read_keys(node: Node<'_>) -> Option<Self>;

    /// Adds its keys to the schema of a table.
    fn describe_keys(table: &mut TableSchema, definitions: &mut Definitions);

    /// The schema of a table that has its keys and no others.
    fn table_schema(definitions: &mut Definitions) -> Json {
        let mut table = TableSchema::default();
        Self::describe_keys(&mut table, definitions);
        table.finish(Self::DOC)
    }
}

impl<T: TomlTable> TomlValue for T {
    fn read(node: Node<'_>) -> Option<Self> {
        node.check_keys(&T::keys())?;
        T::read_keys(node)
    }

    fn schema(definitions: &mut Definitions) -> Json {
        let schema = T::table_schema(definitions);
        definitions.define(T::NAME, schema)
    }
}

/// The schema of a table, while its keys are being added.
#[derive(Default)]
pub(crate) struct TableSchema {
    properties: Map<String, Json>,
    pub(crate) required: Vec<&'static str>,
    /// Keys of which exactly one must be given.
    pub(crate) one_of: Vec<&'static str>,
}

impl TableSchema {
    /// Adds a key, and returns its schema for more keywords to be set on.
    pub(crate) fn add(&mut self, key: &str, doc: &[&str], schema: Json) -> &mut Json {
        self.properties.entry(key).or_insert(described(&join_lines(doc), schema))
    }

    fn finish(self, doc: &[&str]) -> Json {
        let mut schema = json!({
            "type": "object",
            "additionalProperties": false,
            "properties": self.properties,
        });
        if !self.required.is_empty() {
            schema["required"] = json!(self.required);
        }
        if !self.one_of.is_empty() {
            schema["oneOf"] = self.one_of.iter().map(|key| json!({ "required": [key] })).collect();
        }
        described(&join_lines(doc), schema)
    }
}

fn join_lines(doc: &[&str]) -> String {
    doc.iter().map(|line| line.trim()).collect::<Vec<_>>().join(" ")
}

/// Declares a struct whose fields are the keys of a table.
///
/// The module that uses it imports `Definitions`, `Node`, `TomlTable` and `TomlValue`. Doc comments
/// become the schema's descriptions, so they speak to the file's author.
///
/// | Written | Means |
/// |---|---|
/// | `struct Rust as "Name"` | The table is `Name` among the schema's definitions |
/// | `#[line] line: usize,` | Not a key: the line of the table. It comes first |
/// | `key: Type,` | A required key |
/// | `key: Type = default,` | An optional key |
/// | `#[schema("keyword" = value)]` | One more keyword in the schema of the key |
/// | `..field: Type,` | The keys of another [`TomlTable`], in this same table. It comes last |
macro_rules! table {
    (
        $(#[doc = $doc:literal])+
        $(#[derive($derive:ident)])?
        $visibility:vis struct $name:ident as $schema_name:literal {
            $(#[line] $line:ident: usize,)?
            $(
                $(#[doc = $key_doc:literal])+
                $(#[schema($keyword:literal = $keyword_value:expr)])?
                $key:ident: $type:ty $(= $default:expr)?,
            )*
            $(..$nested:ident: $nested_type:ty,)*
        }
    ) => {
        $(#[doc = $doc])+
        #[derive(Clone, Debug $(, $derive)?)]
        $visibility struct $name {
            $($visibility $line: usize,)?
            $($(#[doc = $key_doc])+ $visibility $key: $type,)*
            $($visibility $nested: $nested_type,)*
        }

        impl TomlTable for $name {
            const NAME: &str = $schema_name;
            const DOC: &[&str] = &[$($doc),+];

            fn keys() -> Vec<&'static str> {
                let mut keys = [vec![$(stringify!($key)),*], $(<$nested_type>::keys()),*].concat();
                keys.sort_unstable();
                keys
            }

            fn read_keys(node: Node<'_>) -> Option<Self> {
                // Read every value before giving up on one, so that all their faults are reported.
                $(let $nested = <$nested_type>::read_keys(node);)*
                $(let $key = node.field(stringify!($key)).map(<$type as TomlValue>::read);)*
                Some(Self {
                    $($line: node.line,)?
                    $($nested: $nested?,)*
                    $($key: match $key {
                        Some(value) => value?,
                        None => table!(@absent node, $key $(, $default)?),
                    },)*
                })
            }

            fn describe_keys(
                table: &mut $crate::matrix::format::TableSchema,
                definitions: &mut Definitions,
            ) {
                $(
                    let schema = <$type as TomlValue>::schema(definitions);
                    table.add(stringify!($key), &[$($key_doc),+], schema)
                        $([$keyword] = serde_json::json!($keyword_value))?;
                    table!(@require table, $key $(, $default)?);
                )*
                $(<$nested_type>::describe_keys(table, definitions);)*
            }
        }
    };
    (@absent $node:ident, $key:ident, $default:expr) => { $default };
    (@absent $node:ident, $key:ident) => {
        return $node.reject(format!("`{}` needs `{}`", $node.key, stringify!($key)))
    };
    (@require $table:ident, $key:ident, $default:expr) => {};
    (@require $table:ident, $key:ident) => { $table.required.push(stringify!($key)) };
}
pub(crate) use table;

/// Declares an enum for keys of which a table must have exactly one. A [`table!`] takes it in
/// with `..field: Type`. After `else` comes what the table "must be" if it has both or neither.
macro_rules! one_of {
    (
        $(#[doc = $doc:literal])+
        $visibility:vis enum $name:ident {
            $($(#[doc = $key_doc:literal])+ $key:ident => $variant:ident($type:ty),)+
        } else $expected:literal
    ) => {
        $(#[doc = $doc])+
        #[derive(Clone, Debug)]
        #[allow(clippy::large_enum_variant, reason = "the large variant is the usual one")]
        $visibility enum $name {
            $($(#[doc = $key_doc])+ $variant($type),)+
        }

        impl TomlTable for $name {
            const NAME: &str = stringify!($name);
            const DOC: &[&str] = &[$($doc),+];

            fn keys() -> Vec<&'static str> {
                let mut keys = vec![$(stringify!($key)),+];
                keys.sort_unstable();
                keys
            }

            fn read_keys(node: Node<'_>) -> Option<Self> {
                if Self::keys().into_iter().filter_map(|key| node.field(key)).count() == 1 {
                    $(if let Some(field) = node.field(stringify!($key)) {
                        return <$type as TomlValue>::read(field).map(Self::$variant);
                    })+
                }
                node.expected($expected)
            }

            fn describe_keys(
                table: &mut $crate::matrix::format::TableSchema,
                definitions: &mut Definitions,
            ) {
                $(
                    let schema = <$type as TomlValue>::schema(definitions);
                    table.add(stringify!($key), &[$($key_doc),+], schema);
                    table.one_of.push(stringify!($key));
                )+
            }
        }
    };
}
pub(crate) use one_of;
