//! Mapping the memory of other GPUs and other processes.

use super::{Context, Memory, checked, driver};
use crate::{Error, Export, RawBuffer, Result};
use cudarc::driver::sys::{self, CUdevice, CUdevice_P2PAttribute::*, CUresult};
use std::{ffi::CString, ptr::null_mut};

impl Context {
    pub fn export(&self, buffer: &RawBuffer, to_other_processes: bool) -> Result<Export> {
        let is_pinned = buffer.host_pointer().is_some();
        let gpu = self.info.pci_address.clone().filter(|_| !is_pinned);
        let export = Export { gpu, address: buffer.address(), bytes: buffer.size(), handle: None };
        if !to_other_processes {
            return Ok(export);
        }
        if is_pinned {
            return Err(Error::Unsupported("other processes cannot map pinned memory".into()));
        }
        let (mut base, mut size) = (0, 0);
        let mut handle = sys::CUipcMemHandle { reserved: [0; 64] };
        // SAFETY: the targets outlive the calls, and a handle is asked for a whole allocation.
        self.beside_captures(|| unsafe {
            driver!(cuMemGetAddressRange_v2(&mut base, &mut size, export.address))?;
            driver!(cuIpcGetMemHandle(&mut handle, base))
        })?;
        let handle = Some(bytemuck::cast_slice(&handle.reserved).to_vec());
        Ok(Export { address: export.address - base, handle, ..export })
    }

    pub fn import(&'static self, export: &Export) -> Result<Memory> {
        let other = export.gpu.as_ref().filter(|&gpu| Some(gpu) != self.info.pci_address.as_ref());
        let other = other.map(|gpu| self.peer(gpu)).transpose()?;
        let Some(bytes) = &export.handle else {
            other.map_or(Ok(()), |device| self.enable_access_to(device))?;
            return Ok(Memory::borrow(self, export.address));
        };
        let reserved = bytemuck::try_pod_read_unaligned(bytes)
            .map_err(|_| Error::InvalidArgument("the export is damaged".into()))?;
        Memory::imported(self, sys::CUipcMemHandle { reserved })
    }

    /// The GPU at that PCI address, if this one's atomics are atomic in its memory.
    fn peer(&self, pci_address: &str) -> Result<CUdevice> {
        let name = CString::new(pci_address).unwrap_or_default();
        let (mut ours, mut theirs, mut access, mut atomics) = (0, 0, 0, 0);
        let native_atomics = CU_DEVICE_P2P_ATTRIBUTE_NATIVE_ATOMIC_SUPPORTED;
        // SAFETY: the name and the targets outlive the calls.
        unsafe {
            driver!(cuDeviceGet(&mut ours, self.ordinal as i32))?;
            driver!(cuDeviceGetByPCIBusId(&mut theirs, name.as_ptr()))?;
            driver!(cuDeviceCanAccessPeer(&mut access, ours, theirs))?;
            driver!(cuDeviceGetP2PAttribute(&mut atomics, native_atomics, ours, theirs))?;
        }
        if access == 0 || atomics == 0 {
            let why = format!("this GPU has no atomic access to the one at {pci_address}");
            return Err(Error::Unsupported(why));
        }
        Ok(theirs)
    }

    fn enable_access_to(&self, device: CUdevice) -> Result {
        let mut theirs = null_mut();
        // SAFETY: `device` came from the driver. Its context is never released.
        self.beside_captures(|| unsafe {
            driver!(cuDevicePrimaryCtxRetain(&mut theirs, device))?;
            match sys::cuCtxEnablePeerAccess(theirs, 0) {
                CUresult::CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED => Ok(()),
                status => checked("cuCtxEnablePeerAccess", status),
            }
        })
    }
}
