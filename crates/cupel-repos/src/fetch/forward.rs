//! Plain HTTP through a proxy. `ureq` would ask for a tunnel, which proxies commonly allow only for HTTPS.
//!
//! A proxy wants the whole URL in the request line, and `ureq` writes only a path there. So the
//! request is made for `http://PROXY/URL`, and that first slash is taken out on its way.

use ureq::Error;
use ureq::unversioned::resolver::DefaultResolver;
use ureq::unversioned::transport::{Buffers, ConnectionDetails, Connector, DefaultConnector, NextTimeout, Transport};

const METHOD: &[u8] = b"GET ";

pub fn agent(config: ureq::config::Config) -> ureq::Agent {
    ureq::Agent::with_parts(config, Forwarding(DefaultConnector::new()), DefaultResolver::default())
}

#[derive(Debug)]
struct Forwarding<T>(T);

impl Connector for Forwarding<DefaultConnector> {
    type Out = Forwarding<Box<dyn Transport>>;

    fn connect(&self, details: &ConnectionDetails, chained: Option<()>) -> Result<Option<Self::Out>, Error> {
        Ok(self.0.connect(details, chained)?.map(Forwarding))
    }
}

impl Transport for Forwarding<Box<dyn Transport>> {
    fn buffers(&mut self) -> &mut dyn Buffers {
        self.0.buffers()
    }

    fn transmit_output(&mut self, amount: usize, timeout: NextTimeout) -> Result<(), Error> {
        let output = &mut self.0.buffers().output()[..amount];
        if !output.strip_prefix(METHOD).is_some_and(|target| target.starts_with(b"/")) {
            return self.0.transmit_output(amount, timeout);
        }
        output.copy_within(METHOD.len() + 1.., METHOD.len());
        self.0.transmit_output(amount - 1, timeout)
    }

    fn await_input(&mut self, timeout: NextTimeout) -> Result<bool, Error> {
        self.0.await_input(timeout)
    }

    fn is_open(&mut self) -> bool {
        self.0.is_open()
    }

    fn is_tls(&self) -> bool {
        self.0.is_tls()
    }
}
