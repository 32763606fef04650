//! Reads a document back, with or without the root key that its JSON form has around it.

use std::fmt;
use std::marker::PhantomData;

use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{DeserializeSeed, Deserializer, IntoDeserializer, MapAccess, SeqAccess, Visitor};

/// The fields of a document, as serde's derive reads them.
pub(super) trait Fields: Sized {
    const ROOT: &'static str;

    fn read<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error>;
}

/// Declares a document, whose `Deserialize` also takes `{"<root>": {..}}`.
macro_rules! document {
    ($root:literal, $(#[$doc:meta])* pub struct $name:ident { $($(#[$about:meta])* pub $field:ident: $kind:ty,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Debug, Default, PartialEq, Eq, serde::Serialize)]
        #[serde(rename = $root, rename_all = "camelCase")]
        #[non_exhaustive]
        pub struct $name {
            $($(#[$about])* pub $field: $kind,)*
        }

        #[derive(Default, serde::Deserialize)]
        #[serde(rename = $root, rename_all = "camelCase", default)]
        struct Bare {
            $($(#[$about])* $field: $kind,)*
        }

        impl super::rooted::Fields for $name {
            const ROOT: &'static str = $root;

            fn read<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                let Bare { $($field),* } = serde::Deserialize::deserialize(deserializer)?;
                Ok(Self { $($field),* })
            }
        }

        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                super::rooted::read(deserializer)
            }
        }
    };
}

pub(super) use document;

pub(super) fn read<'de, T: Fields + serde::Deserialize<'de>, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<T, D::Error> {
    if deserializer.is_human_readable() {
        deserializer.deserialize_struct(T::ROOT, &[], Rooted(PhantomData))
    } else {
        T::read(deserializer)
    }
}

struct Rooted<T>(PhantomData<T>);

impl<'de, T: Fields + serde::Deserialize<'de>> Visitor<'de> for Rooted<T> {
    type Value = T;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "the document {}", T::ROOT)
    }

    fn visit_map<M: MapAccess<'de>>(self, mut map: M) -> Result<T, M::Error> {
        match map.next_key::<String>()? {
            Some(key) if key == T::ROOT => map.next_value(),
            first => T::read(MapAccessDeserializer::new(Resumed { first: Some(first), map })),
        }
    }

    fn visit_seq<S: SeqAccess<'de>>(self, items: S) -> Result<T, S::Error> {
        T::read(SeqAccessDeserializer::new(items))
    }
}

/// A map whose first key, or end, has been read already.
struct Resumed<M> {
    first: Option<Option<String>>,
    map: M,
}

impl<'de, M: MapAccess<'de>> MapAccess<'de> for Resumed<M> {
    type Error = M::Error;

    fn next_key_seed<K: DeserializeSeed<'de>>(&mut self, seed: K) -> Result<Option<K::Value>, M::Error> {
        match self.first.take() {
            Some(first) => first.map(|key| seed.deserialize(key.into_deserializer())).transpose(),
            None => self.map.next_key_seed(seed),
        }
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, M::Error> {
        self.map.next_value_seed(seed)
    }
}
