//! A message whose decoding stops at a limit of fields.

use prost::bytes::{Buf, BufMut};
use prost::encoding::{DecodeContext, WireType, skip_field};
use prost::{DecodeError, Message};
use tonic::Status;

use crate::limits;

/// Only the top level is counted, since the registry API has lists nowhere else.
#[derive(Default)]
pub struct Bounded<M> {
    message: M,
    fields: usize,
}

impl<M> Bounded<M> {
    /// The message, unless some of its fields were left out.
    pub fn whole(self) -> Result<M, Status> {
        if self.fields > limits::MESSAGE_FIELDS {
            return Err(Status::out_of_range(format!("a message has more than {} fields", limits::MESSAGE_FIELDS)));
        }
        Ok(self.message)
    }
}

impl<M: Message> Message for Bounded<M> {
    fn merge_field(
        &mut self,
        tag: u32,
        wire_type: WireType,
        buffer: &mut impl Buf,
        context: DecodeContext,
    ) -> Result<(), DecodeError> {
        self.fields += 1;
        if self.fields > limits::MESSAGE_FIELDS {
            return skip_field(wire_type, tag, buffer, context);
        }
        self.message.merge_field(tag, wire_type, buffer, context)
    }

    fn encode_raw(&self, buffer: &mut impl BufMut) {
        self.message.encode_raw(buffer);
    }

    fn encoded_len(&self) -> usize {
        self.message.encoded_len()
    }

    fn clear(&mut self) {
        self.message.clear();
        self.fields = 0;
    }
}
