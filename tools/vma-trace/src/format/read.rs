//! Turns the bytes of a trace, plain or compressed with xz, into records.

use std::io::{BufRead, BufReader, Cursor, ErrorKind, Read};
use std::str::FromStr;

use anyhow::{Context, Result, anyhow, bail, ensure};
use ash::vk;
use lzma_rust2::XzReader;

use super::*;

const XZ_SIGNATURE: &[u8] = b"\xFD7zXZ\0";

pub struct Reader<'a> {
    input: BufReader<Box<dyn Read + 'a>>,
    device: Device,
    /// The current line, which is `line_number` counting from 1.
    line: String,
    line_number: u64,
    /// Reading the header ends on the first record, whose line then waits in `line`.
    line_waits: bool,
    /// Whether any line so far has shown that this is a trace.
    recognised: bool,
    /// The last record's.
    time: u64,
    cut_short: bool,
}

impl<'a> Reader<'a> {
    /// Reads the header.
    pub fn new(mut input: impl Read + 'a) -> Result<Self> {
        let mut start = Vec::new();
        input.by_ref().take(XZ_SIGNATURE.len() as u64).read_to_end(&mut start)?;
        ensure!(!start.is_empty(), "the file is empty");
        let compressed = start == XZ_SIGNATURE;
        let input = Cursor::new(start).chain(input);
        let input: Box<dyn Read> = if compressed {
            Box::new(XzReader::new(BufReader::new(input), true))
        } else {
            Box::new(input)
        };
        let mut reader = Self {
            input: BufReader::new(input),
            device: Device::default(),
            line: String::new(),
            line_number: 0,
            line_waits: false,
            recognised: false,
            time: 0,
            cut_short: false,
        };
        reader.read_header().map_err(|error| reader.locate(error))?;
        ensure!(
            reader.recognised || reader.line_waits,
            "this is not a trace, or it is cut off before its first event"
        );
        Ok(reader)
    }

    pub fn device(&self) -> &Device {
        &self.device
    }

    /// The next record, or `None` at the end of the file.
    pub fn read(&mut self) -> Result<Option<Record>> {
        self.read_record().map_err(|error| self.locate(error))
    }

    /// Whether the end of the trace is missing. It is known once `read` has returned `None`.
    pub fn is_cut_short(&self) -> bool {
        self.cut_short
    }

    /// Adds the current line's number to an error.
    pub fn locate(&self, error: anyhow::Error) -> anyhow::Error {
        let error = error.context(format!("line {}", self.line_number));
        if self.recognised { error } else { error.context("this is not a trace") }
    }

    fn read_header(&mut self) -> Result<()> {
        let mut described: Option<Device> = None;
        while self.advance()? {
            let mut fields = Fields(&self.line);
            match (fields.word(), &mut described) {
                (SIGNATURE, _) if !self.recognised => {
                    self.recognised = true;
                    let version: u32 = fields.number("version")?;
                    ensure!(
                        (1..=VERSION).contains(&version),
                        "the trace has version {version}, and this program reads up to version \
                         {VERSION}; use a newer release"
                    );
                    // A trace with this line promises to close with `Event::End`.
                    self.cut_short = true;
                }
                ("device", None) => described = Some(fields.device()?),
                ("heap", Some(device)) => fields.heap(device)?,
                ("type", Some(device)) => fields.memory_type(device)?,
                _ => {
                    self.line_waits = true;
                    break;
                }
            }
            fields.finish()?;
        }
        if let Some(device) = described {
            ensure!(!device.memory_types.is_empty(), "the device has no memory types");
            self.device = device;
        }
        Ok(())
    }

    fn read_record(&mut self) -> Result<Option<Record>> {
        if !std::mem::take(&mut self.line_waits) && !self.advance()? {
            return Ok(None);
        }
        let mut fields = Fields(&self.line);
        let (time, thread) = (fields.number("time")?, fields.number("thread")?);
        let event = fields.event()?;
        fields.finish()?;
        self.recognised = true;
        ensure!(time >= self.time, "the time goes back from {} to {time}", self.time);
        self.time = time;
        self.cut_short &= event != Event::End;
        Ok(Some(Record { time, thread, event }))
    }

    /// Moves to the next whole line that is neither blank nor a comment, if there is one.
    fn advance(&mut self) -> Result<bool> {
        loop {
            let mut bytes = std::mem::take(&mut self.line).into_bytes();
            bytes.clear();
            self.line_number += 1;
            match self.input.by_ref().take(LONGEST_LINE as u64).read_until(b'\n', &mut bytes) {
                Err(error) if error.kind() == ErrorKind::UnexpectedEof => self.cut_short = true,
                Err(error) => {
                    self.recognised = true;
                    return Err(error).context("the file is damaged or cannot be read");
                }
                Ok(_) => {}
            }
            if bytes.pop_if(|byte| *byte == b'\n').is_none() {
                ensure!(bytes.len() < LONGEST_LINE, "it is longer than {LONGEST_LINE} bytes");
                // The last number of an unfinished line may have lost digits.
                self.cut_short |= !bytes.is_empty();
                return Ok(false);
            }
            bytes.pop_if(|byte| *byte == b'\r');
            // A name may hold any bytes.
            self.line = String::from_utf8(bytes)
                .unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned());
            if self.line_number == 1 && self.line.starts_with('\u{feff}') {
                self.line.remove(0);
            }
            if !self.line.starts_with('#') && !self.line.trim_ascii().is_empty() {
                return Ok(true);
            }
        }
    }
}

/// What is left of a line.
struct Fields<'a>(&'a str);

impl<'a> Fields<'a> {
    fn word(&mut self) -> &'a str {
        let rest = self.0.trim_ascii_start();
        let length = rest.bytes().position(|byte| byte.is_ascii_whitespace());
        let (word, rest) = rest.split_at(length.unwrap_or(rest.len()));
        self.0 = rest;
        word
    }

    fn number<T: FromStr>(&mut self, what: &str) -> Result<T> {
        match self.word() {
            "" => bail!("the {what} is missing"),
            word => word.parse().map_err(|_| anyhow!("\"{word:.24}\" is not a valid {what}")),
        }
    }

    fn power_of_two(&mut self, what: &str) -> Result<u64> {
        let value: u64 = self.number(what)?;
        ensure!(value.is_power_of_two(), "the {what}, {value}, is not a power of two");
        Ok(value)
    }

    /// The rest of the line, after the space that ends the previous field.
    fn text(&mut self) -> String {
        std::mem::take(&mut self.0).get(1..).unwrap_or_default().to_owned()
    }

    fn is_empty(&self) -> bool {
        self.0.trim_ascii().is_empty()
    }

    fn finish(mut self) -> Result<()> {
        ensure!(self.is_empty(), "\"{:.24}\" follows the last field", self.word());
        Ok(())
    }

    fn device(&mut self) -> Result<Device> {
        Ok(Device {
            buffer_image_granularity: self.power_of_two("granularity")?,
            non_coherent_atom_size: self.power_of_two("atom size")?,
            max_memory_allocation_count: self.number("allocation count")?,
            name: self.text(),
            heaps: Vec::new(),
            memory_types: Vec::new(),
        })
    }

    fn heap(&mut self, device: &mut Device) -> Result<()> {
        ensure!(device.heaps.len() < vk::MAX_MEMORY_HEAPS, "there are too many heaps");
        let size = self.number("size")?;
        let flags = vk::MemoryHeapFlags::from_raw(self.number("set of flags")?);
        device.heaps.push(vk::MemoryHeap { size, flags });
        Ok(())
    }

    fn memory_type(&mut self, device: &mut Device) -> Result<()> {
        ensure!(device.memory_types.len() < vk::MAX_MEMORY_TYPES, "there are too many types");
        let heap_index: u32 = self.number("heap")?;
        ensure!((heap_index as usize) < device.heaps.len(), "there is no heap {heap_index}");
        let property_flags = vk::MemoryPropertyFlags::from_raw(self.number("set of flags")?);
        device.memory_types.push(vk::MemoryType { heap_index, property_flags });
        Ok(())
    }

    fn event(&mut self) -> Result<Event> {
        Ok(match self.word() {
            "B" => Event::Create { id: self.number("id")?, resource: self.resource(Self::buffer)? },
            "I" => Event::Create { id: self.number("id")?, resource: self.resource(Self::image)? },
            "b" => Event::Bind {
                id: self.number("id")?,
                memory: self.number("memory")?,
                offset: self.number("offset")?,
            },
            "D" => Event::Destroy { id: self.number("id")? },
            "N" => Event::Name { id: self.number("id")?, name: self.text() },
            "A" => Event::Allocate {
                memory: self.number("memory")?,
                size: self.number("size")?,
                memory_type: self.number("memory type")?,
                dedicated: self.number::<u8>("dedicated flag")? != 0,
            },
            "X" => Event::Failure {
                size: self.number("size")?,
                memory_type: self.number("memory type")?,
                result: vk::Result::from_raw(self.number("result")?),
            },
            "M" => Event::Map { memory: self.number("memory")? },
            "F" => Event::Free { memory: self.number("memory")? },
            "U" => Event::Budget {
                heap: self.number("heap")?,
                budget: self.number("budget")?,
                usage: self.number("usage")?,
            },
            "P" => Event::Present,
            "S" => Event::Submit,
            "E" => Event::End,
            letter => bail!("\"{letter:.24}\" is not a kind of event"),
        })
    }

    fn resource(&mut self, shape: fn(&mut Self) -> Result<Shape>) -> Result<Resource> {
        Ok(Resource {
            required_size: self.number("required size")?,
            alignment: self.power_of_two("alignment")?,
            shape: shape(self)?,
            usage: self.number("usage")?,
            flags: self.number("set of flags")?,
            constraints: if self.is_empty() { None } else { Some(self.constraints()?) },
        })
    }

    fn buffer(&mut self) -> Result<Shape> {
        Ok(Shape::Buffer { size: self.number("size")? })
    }

    fn image(&mut self) -> Result<Shape> {
        Ok(Shape::Image(Image {
            image_type: vk::ImageType::from_raw(self.number("image type")?),
            format: vk::Format::from_raw(self.number("format")?),
            extent: vk::Extent3D {
                width: self.number("width")?,
                height: self.number("height")?,
                depth: self.number("depth")?,
            },
            levels: self.number("level count")?,
            layers: self.number("layer count")?,
            samples: vk::SampleCountFlags::from_raw(self.number("sample count")?),
            tiling: vk::ImageTiling::from_raw(self.number("tiling")?),
        }))
    }

    fn constraints(&mut self) -> Result<Constraints> {
        let memory_type_bits = self.number("set of memory types")?;
        let dedicated = match self.number::<u8>("dedicated field")? {
            0 => Dedicated::Indifferent,
            1 => Dedicated::Preferred,
            2 => Dedicated::Required,
            other => bail!("\"{other}\" is not a valid dedicated field"),
        };
        Ok(Constraints { memory_type_bits, dedicated })
    }
}
