//! Reads a whole catalog from a registry server.

use std::collections::BTreeMap;
use std::error::Error as _;
use std::sync::Arc;

use futures::{StreamExt, stream};
use http::uri::PathAndQuery;
use olm_api::properties::{self as types, Property as Wire};
use prost::Message;
use serde_json::json;
use tonic::client::Grpc;
use tonic::transport::Channel;
use tonic::{Code, Request, Status};
use tonic_prost::ProstCodec;

use super::bounded::Bounded;
use super::messages::{self, BundleRequest, Empty, Name};
use super::{GET_BUNDLE_FOR_CHANNEL, GET_PACKAGE, LIST_BUNDLES};
use crate::builder::{Builder, ChannelDraft, Declaration, Subject};
use crate::catalog::Format;
use crate::content::Record;
use crate::fields::Fields;
use crate::problem::Origin;
use crate::{Bundle, Catalog, Entry, Error, Impact, Keep, Property, limits};

/// The packages that are asked about at a time.
const CONCURRENCY: usize = 4;

/// Lets the owner of a connection count the memory that a [`snapshot`] holds. That is what has arrived on the
/// connection and has not been released, and the catalog so far.
pub trait Meter: Sync {
    /// The most memory that the catalog may take.
    fn limit(&self) -> usize {
        limits::KEPT_BYTES
    }

    /// So many of the bytes that have arrived are no longer held.
    fn release(&self, _bytes: usize) {}

    /// The catalog has grown to so many bytes. An error ends the snapshot.
    fn keep(&self, _bytes: usize) -> Result<(), Error> {
        Ok(())
    }
}

/// Counts nothing.
impl Meter for () {}

/// Reads all that a server offers. A package that the server cannot describe is unusable, and costs no other. If the
/// connection fails or a stream is cut, there is no catalog at all, since a part could lead to a wrong choice.
///
/// This sets no deadline, and it parses and writes to the disk between messages. So give it a time-out, and a thread
/// that has nothing urgent to do. Servers give content only for channel heads and inline bundles.
pub async fn snapshot(channel: Channel, keep: Keep, meter: &dyn Meter) -> Result<Catalog, Error> {
    let mut client = Grpc::new(channel).max_decoding_message_size(limits::OBJECT_BYTES);
    let mut builder = Builder::new(Format::Grpc, keep).within(meter.limit());
    let mut entries = BTreeMap::<Arc<str>, BTreeMap<(Arc<str>, Arc<str>), Entry>>::new();

    let failed = |status| failure("list bundles", &status);
    client.ready().await.map_err(|error| failed(Status::from_error(error.into())))?;
    let call =
        client.server_streaming(Request::new(Empty {}), PathAndQuery::from_static(LIST_BUNDLES), ProstCodec::default());
    let mut bundles: tonic::Streaming<Bounded<messages::Bundle>> = call.await.map_err(failed)?.into_inner();
    while let Some(message) = bundles.message().await.map_err(failed)? {
        let message = message.whole().map_err(failed)?;
        let length = message.encoded_len();
        // Even an empty message counts, so that an endless stream of them ends.
        builder.count(length.max(1 << 10))?;
        let package = builder.text(&message.package);
        let entry = builder.entry(&message.name, &message.replaces, &message.skips, &message.skip_range);
        entries.entry(package).or_default().insert((builder.text(&message.channel), entry.name.clone()), entry);
        add_bundle(&mut builder, message)?;
        meter.release(length);
        meter.keep(builder.kept_bytes())?;
    }
    drop(bundles);

    let described = stream::iter(entries).map(|(name, entries)| {
        let client = client.clone();
        async move { (describe(client, name.to_string(), keep, meter).await, name, entries) }
    });
    let mut described = std::pin::pin!(described.buffered(CONCURRENCY));
    while let Some((description, name, entries)) = described.next().await {
        for ((channel, _), entry) in entries {
            let empty = || ChannelDraft { origin: Origin::default(), entries: Vec::new() };
            builder.draft(&name).channels.entry(channel).or_insert_with(empty).entries.push(entry);
        }
        match description {
            Ok(description) => add_package(&mut builder, &name, description, meter)?,
            Err(status) if is_outage(&status) => return Err(failure("get a package", &status)),
            Err(status) => {
                builder.fault(
                    &name,
                    &Origin::default(),
                    format!("the server cannot describe it: {}", status.message()),
                );
            }
        }
        meter.keep(builder.kept_bytes())?;
    }
    builder.finish()
}

/// A package, and the head of each of its channels if that is wanted.
struct Description {
    package: messages::Package,
    heads: Vec<Result<messages::Bundle, Status>>,
}

async fn describe(
    mut client: Grpc<Channel>,
    name: String,
    keep: Keep,
    meter: &dyn Meter,
) -> Result<Description, Status> {
    let package: messages::Package = call(&mut client, GET_PACKAGE, Name { name: name.clone() }).await?;
    let mut heads = Vec::new();
    let mut bytes = 0;
    if keep != Keep::Graph {
        for channel in &package.channels {
            let request = BundleRequest { package: name.clone(), channel: channel.name.clone(), name: String::new() };
            match call::<_, messages::Bundle>(&mut client, GET_BUNDLE_FOR_CHANNEL, request).await {
                Err(status) if is_outage(&status) => return Err(status),
                Err(status) => heads.push(Err(status)),
                // A listing needs only the CSV, and the CRDs can be many times larger.
                Ok(head) => {
                    let length = head.encoded_len();
                    let kept = messages::Bundle { name: head.name, csv: head.csv, ..Default::default() };
                    meter.release(length - kept.encoded_len());
                    bytes += kept.encoded_len();
                    heads.push(Ok(kept));
                }
            }
            if bytes > limits::OBJECT_BYTES {
                return Err(Status::out_of_range("the heads of its channels are larger than the limit"));
            }
        }
    }
    Ok(Description { package, heads })
}

async fn call<Q, R>(client: &mut Grpc<Channel>, method: &'static str, request: Q) -> Result<R, Status>
where
    Q: Message + Send + Sync + 'static,
    R: Message + Default + Send + Sync + 'static,
{
    client.ready().await.map_err(|error| Status::from_error(error.into()))?;
    let codec = ProstCodec::<Q, Bounded<R>>::default();
    client.unary(Request::new(request), PathAndQuery::from_static(method), codec).await?.into_inner().whole()
}

/// Whether a call failed for a reason that has nothing to do with what it asked for.
fn is_outage(status: &Status) -> bool {
    let codes = [Code::Unavailable, Code::Cancelled, Code::DeadlineExceeded, Code::Internal, Code::Aborted];
    status.source().is_some() || codes.contains(&status.code())
}

fn failure(action: &'static str, status: &Status) -> Error {
    let root = std::iter::successors(status.source(), |error| (*error).source()).last();
    let cause = match root.map(ToString::to_string) {
        Some(root) if root != status.message() => format!("{}: {root}", status.message()),
        _ => status.message().to_owned(),
    };
    Error::Server { action, cause }
}

fn add_package(builder: &mut Builder, name: &str, description: Description, meter: &dyn Meter) -> Result<(), Error> {
    let Description { package, heads } = description;
    builder.count(package.encoded_len())?;
    meter.release(package.encoded_len());
    let default_channel = builder.text(&package.default_channel);
    builder.draft(name).declaration = Some(Declaration { origin: Origin::default(), default_channel, content: None });
    deprecate(builder, name, Subject::Package, package.deprecation);
    for channel in package.channels {
        let subject = Subject::Channel(builder.text(&channel.name));
        deprecate(builder, name, subject, channel.deprecation);
    }
    for head in heads {
        match head {
            Ok(head) => {
                builder.count(head.csv.len())?;
                meter.release(head.encoded_len());
                if builder.draft(name).bundles.get(head.name.as_str()).is_some_and(|bundle| bundle.content.is_none()) {
                    let content = builder.store(&Record { csv: head.csv, ..Record::default() })?;
                    builder.draft(name).bundles.entry(head.name.into()).and_modify(|bundle| bundle.content = content);
                }
            }
            Err(status) => {
                let message = format!("the server does not give the head of a channel: {}", status.message());
                builder.report(Origin::default().problem(Impact::Warning, Some(name), message));
            }
        }
    }
    Ok(())
}

fn deprecate(builder: &mut Builder, package: &str, subject: Subject, deprecation: Option<messages::Deprecation>) {
    if let Some(deprecation) = deprecation {
        let message = builder.text(&deprecation.message);
        builder.draft(package).deprecations.insert(subject, (Origin::default(), message));
    }
}

/// A bundle comes once for each of its channels, and is kept the first time.
fn add_bundle(builder: &mut Builder, message: messages::Bundle) -> Result<(), Error> {
    let package = message.package.clone();
    if builder.draft(&package).bundles.contains_key(message.name.as_str()) {
        return Ok(());
    }
    let (properties, declared) = match properties(builder, &message) {
        Ok(properties) => properties,
        Err(cause) => {
            builder.fault(&package, &Origin::default(), format!("bundle {}: {cause}", message.name));
            return Ok(());
        }
    };
    let record = Record { csv: message.csv, objects: message.objects, ..Record::default() };
    let bundle = Bundle {
        name: builder.text(&message.name),
        version: versions::parse_lenient(&message.version).ok(),
        content: if message.image.is_empty() { builder.store(&record)? } else { None },
        image: message.image.into(),
        properties: properties.into(),
        declared,
        deprecation: message.deprecation.map(|deprecation| builder.text(&deprecation.message)),
        origin: Origin::default(),
    };
    builder.add_bundle(&package, bundle).map_err(Error::Malformed)
}

/// A bundle's properties, and how many of them are its own. Old servers give only the lists of APIs.
fn properties(builder: &mut Builder, bundle: &messages::Bundle) -> Result<(Vec<Property>, usize), String> {
    let api = |api: &messages::Api| Wire::gvk(&api.group, &api.version, &api.kind).value.to_string();
    let mut all: Vec<(&str, String)> = bundle.properties.iter().map(|it| (&*it.type_, it.value.clone())).collect();
    if all.is_empty() {
        all.extend(bundle.provided_apis.iter().map(|it| (types::GVK, api(it))));
    }
    let declared = all.len();
    if bundle.dependencies.is_empty() {
        all.extend(bundle.required_apis.iter().map(|it| (types::GVK_REQUIRED, api(it))));
    }
    for messages::Property { type_, value } in &bundle.dependencies {
        match type_.as_str() {
            types::GVK => all.push((types::GVK_REQUIRED, value.clone())),
            types::LABEL => all.push((types::LABEL_REQUIRED, value.clone())),
            types::CONSTRAINT => all.push((types::CONSTRAINT, value.clone())),
            types::PACKAGE => {
                let fields = Fields::parse(value, "a dependency on a package")?;
                let required =
                    json!({"packageName": fields.text("packageName")?, "versionRange": fields.text("version")?});
                all.push((types::PACKAGE_REQUIRED, required.to_string()));
            }
            _ => {}
        }
    }
    if !all.iter().any(|(type_, _)| *type_ == types::PACKAGE) {
        all.push((types::PACKAGE, Wire::package(&bundle.package, &bundle.version).value.to_string()));
    }
    // An SQLite catalog has an empty text for a property without a value.
    let add = |(type_, value): (&str, String)| {
        builder.property(&bundle.package, type_, if value.is_empty() { "null" } else { &value })
    };
    Ok((all.into_iter().map(add).collect::<Result<_, _>>()?, declared))
}
