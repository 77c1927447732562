//! Reads an answer into bollard's types, though it has words or gaps that those do not allow.
//!
//! The types follow one version of Docker. One container in a state that they lack would fail a
//! whole listing. So an unknown word of an enum is read as the empty one, which says nothing, and a
//! null or a missing field as an empty value. A value of the wrong type is still an error.

use serde::de::value::{MapDeserializer, SeqDeserializer};
use serde::de::{DeserializeOwned, Deserializer, IntoDeserializer, Visitor};
use serde_json::{Error, Map, Value};

pub(super) fn read<T: DeserializeOwned>(answer: Value) -> Result<T, Error> {
    T::deserialize(Lenient(answer))
}

struct Lenient(Value);

impl Lenient {
    /// Itself, or `empty` in place of a null.
    fn or(self, empty: impl Into<Value>) -> Self {
        if self.0.is_null() { Self(empty.into()) } else { self }
    }
}

/// Methods that read a null as the value given.
macro_rules! null_is {
    ($empty:expr => $($method:ident)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
            self.or($empty).deserialize_any(visitor)
        }
    )*};
}

impl<'de> Deserializer<'de> for Lenient {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match self.0 {
            Value::Array(items) => {
                visitor.visit_seq(SeqDeserializer::new(items.into_iter().map(Self)))
            }
            Value::Object(fields) => {
                let fields = fields.into_iter().map(|(name, value)| (name, Self(value)));
                visitor.visit_map(MapDeserializer::new(fields))
            }
            plain => plain.deserialize_any(visitor),
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        if self.0.is_null() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _name: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        let mut whole = self.or(Map::new());
        if let Value::Object(given) = &mut whole.0 {
            for field in fields {
                given.entry(*field).or_insert(Value::Null);
            }
        }
        whole.deserialize_any(visitor)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _name: &'static str,
        words: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        let known = self.0.as_str().filter(|word| words.contains(word));
        // The first word is the empty one, where there is one.
        visitor.visit_enum(known.or(words.first().copied()).unwrap_or_default().into_deserializer())
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_unit()
    }

    null_is!(false => deserialize_bool);
    null_is!(0 => deserialize_i32 deserialize_i64 deserialize_u16 deserialize_u32 deserialize_u64);
    null_is!("" => deserialize_str deserialize_string);
    null_is!(Vec::<Value>::new() => deserialize_seq);
    null_is!(Map::new() => deserialize_map);

    serde::forward_to_deserialize_any! {
        i8 i16 u8 f32 f64 char bytes byte_buf unit unit_struct newtype_struct tuple tuple_struct
        identifier
    }
}

impl IntoDeserializer<'_, Error> for Lenient {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

#[cfg(test)]
mod tests {
    use bollard::models::{ContainerInspectResponse, ImageSummary, VolumeListResponse};
    use serde_json::json;

    use super::read;
    use crate::{ContainerDetails, ContainerState};

    #[test]
    fn an_unknown_word_says_nothing_and_the_rest_is_read() {
        let raw: ContainerInspectResponse = read(json!({
            "Name": "/db",
            "State": {"Status": "hibernating", "Health": {"Status": "reset", "Log": [null]}},
            "Config": {"ExposedPorts": {"80/tcp": {}}, "Labels": {"a": null}},
            "HostConfig": {"RestartPolicy": {"Name": "never"}, "Mounts": [{"Type": "glob"}]},
        }))
        .unwrap();
        let details = ContainerDetails::read(&raw);
        assert_eq!((details.state, details.health), (ContainerState::Unknown, None));
        assert_eq!((&*details.name, details.labels.get("a")), ("db", Some("")));
        assert_eq!(details.exposed.len(), 1);
    }

    #[test]
    fn a_null_or_a_gap_is_empty_and_a_wrong_type_is_an_error() {
        let images: Vec<ImageSummary> = read(json!([{"Id": "a", "ParentId": null}])).unwrap();
        assert_eq!(images, [ImageSummary { id: "a".to_owned(), ..Default::default() }]);
        let listed: VolumeListResponse =
            read(json!({"Volumes": [{"Name": "v", "Labels": null}]})).unwrap();
        assert_eq!(listed.volumes.unwrap()[0].name, "v");
        assert!(read::<Vec<ImageSummary>>(json!({"message": "no"})).is_err());
    }
}
