//! The messages of the registry API. Only the field numbers travel, so the names are those of this crate.

/// A request that has no fields, or none that matter.
#[derive(Clone, PartialEq, prost::Message)]
pub struct Empty {}

/// A package's name, as a request or a reply.
#[derive(Clone, PartialEq, prost::Message)]
pub struct Name {
    /// The name.
    #[prost(string, tag = "1")]
    pub name: String,
}

/// Asks for one bundle.
#[derive(Clone, PartialEq, prost::Message)]
pub struct BundleRequest {
    /// Its package.
    #[prost(string, tag = "1")]
    pub package: String,
    /// Its channel.
    #[prost(string, tag = "2")]
    pub channel: String,
    /// Its name. A request for a channel's head has none.
    #[prost(string, tag = "3")]
    pub name: String,
}

/// A package and the heads of its channels.
#[derive(Clone, PartialEq, prost::Message)]
pub struct Package {
    /// Its name.
    #[prost(string, tag = "1")]
    pub name: String,
    /// Its channels.
    #[prost(message, repeated, tag = "2")]
    pub channels: Vec<Channel>,
    /// The name of its default channel.
    #[prost(string, tag = "3")]
    pub default_channel: String,
    /// Set if it is deprecated.
    #[prost(message, optional, tag = "4")]
    pub deprecation: Option<Deprecation>,
}

/// A channel of a package.
#[derive(Clone, PartialEq, prost::Message)]
pub struct Channel {
    /// Its name.
    #[prost(string, tag = "1")]
    pub name: String,
    /// The name of its head.
    #[prost(string, tag = "2")]
    pub head: String,
    /// Set if it is deprecated.
    #[prost(message, optional, tag = "3")]
    pub deprecation: Option<Deprecation>,
}

/// One bundle in one channel.
#[derive(Clone, PartialEq, prost::Message)]
pub struct Bundle {
    /// The name of its CSV.
    #[prost(string, tag = "1")]
    pub name: String,
    /// Its package.
    #[prost(string, tag = "2")]
    pub package: String,
    /// The channel.
    #[prost(string, tag = "3")]
    pub channel: String,
    /// Its CSV as JSON. Lists leave this out for a bundle that has an image.
    #[prost(string, tag = "4")]
    pub csv: String,
    /// Its manifests as JSON, which lists leave out likewise.
    #[prost(string, repeated, tag = "5")]
    pub objects: Vec<String>,
    /// Its image, or nothing for an inline bundle.
    #[prost(string, tag = "6")]
    pub image: String,
    /// The APIs that it provides.
    #[prost(message, repeated, tag = "7")]
    pub provided_apis: Vec<Api>,
    /// The APIs that it needs.
    #[prost(message, repeated, tag = "8")]
    pub required_apis: Vec<Api>,
    /// Its version.
    #[prost(string, tag = "9")]
    pub version: String,
    /// The versions that can be upgraded to it.
    #[prost(string, tag = "10")]
    pub skip_range: String,
    /// What it needs, under the type of what would provide that.
    #[prost(message, repeated, tag = "11")]
    pub dependencies: Vec<Property>,
    /// Its properties.
    #[prost(message, repeated, tag = "12")]
    pub properties: Vec<Property>,
    /// The bundle before it. Only lists have this.
    #[prost(string, tag = "13")]
    pub replaces: String,
    /// The bundles that it skips. Only lists have this.
    #[prost(string, repeated, tag = "14")]
    pub skips: Vec<String>,
    /// Set if it is deprecated.
    #[prost(message, optional, tag = "15")]
    pub deprecation: Option<Deprecation>,
}

/// A group, version and kind. The plural, which is field 4, is of no use to resolution.
#[derive(Clone, PartialEq, prost::Message)]
pub struct Api {
    /// The API group.
    #[prost(string, tag = "1")]
    pub group: String,
    /// The version.
    #[prost(string, tag = "2")]
    pub version: String,
    /// The kind.
    #[prost(string, tag = "3")]
    pub kind: String,
}

/// A property or a dependency.
#[derive(Clone, PartialEq, prost::Message)]
pub struct Property {
    /// Its type.
    #[prost(string, tag = "1")]
    pub type_: String,
    /// Its value as JSON.
    #[prost(string, tag = "2")]
    pub value: String,
}

/// Why something should no longer be used.
#[derive(Clone, PartialEq, prost::Message)]
pub struct Deprecation {
    /// The author's words.
    #[prost(string, tag = "1")]
    pub message: String,
}

/// The reply to a health check.
#[derive(Clone, PartialEq, prost::Message)]
pub struct Health {
    /// 1 means that the server is serving.
    #[prost(int32, tag = "1")]
    pub status: i32,
}
