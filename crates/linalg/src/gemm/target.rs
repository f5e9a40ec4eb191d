//! The host's side of [`super::output`]: where the results go, and what is done to them on the way.

use super::output::{Finish, OutputExpand, RUN, Scaling};
use crate::{Epilogue, Matrix};
use warpsmith_runtime::kernel::DividesBy;
use warpsmith_runtime::launch::{Argument, Arguments};
use warpsmith_runtime::{Addresses, Device, ElementType, RawBuffer, Result, require};

#[derive(Clone, Copy)]
pub(crate) struct Target<'a> {
    pub d: Matrix<'a>,
    pub sum: ElementType,
    pub alpha: f64,
    /// Beta, which is not 0, and C.
    pub addend: Option<(f64, Matrix<'a>)>,
    /// Of the rows, and of the columns.
    pub scales: [Option<&'a RawBuffer>; 2],
    pub epilogue: Option<Epilogue<'a>>,
    pub folds: Option<Folds>,
    /// Whether the work queued just before writes nothing that these results need, and reads none of them.
    pub is_independent: bool,
}

/// Says that the rows are pixels which no one stride leads through. Each `span` rows are one line of an
/// image and then a gap, whose results are dropped. A matrix's own stride is that along a line.
#[derive(Clone, Copy)]
pub(crate) struct Folds {
    pub height: usize,
    pub width: usize,
    pub span: usize,
    /// From one image to the next and from one line to the next: of D, C and the epilogue's operand.
    pub strides: [[usize; 2]; 3],
}

impl<'a> Target<'a> {
    /// One that stores the sums as they are.
    pub fn plain(d: Matrix<'a>, sum: ElementType) -> Self {
        Self {
            d,
            sum,
            alpha: 1.0,
            addend: None,
            scales: [None; 2],
            epilogue: None,
            folds: None,
            is_independent: false,
        }
    }

    #[inline]
    pub fn is_folded(&self) -> bool {
        self.folds.is_some()
    }

    pub fn transposed(self) -> Self {
        let turn =
            |own: Epilogue<'a>| Epilogue { operand: own.operand.map(Matrix::transposed), ..own };
        Self {
            d: self.d.transposed(),
            addend: self.addend.map(|(beta, c)| (beta, c.transposed())),
            scales: [self.scales[1], self.scales[0]],
            epilogue: self.epilogue.map(turn),
            ..self
        }
    }

    #[inline]
    pub fn operand(&self) -> Option<Matrix<'a>> {
        self.epilogue.and_then(|epilogue| epilogue.operand)
    }

    /// Whether C or the epilogue's operand is D, so that the results cannot be computed twice.
    pub fn is_in_place(&self) -> bool {
        let mut inputs = self.addend.map(|(_, c)| c).into_iter().chain(self.operand());
        inputs.any(|input| input.items.coincides(self.d.items))
    }

    pub fn finish(&self) -> Finish {
        let whole_runs = |own: &Matrix, number: usize| {
            if !own.is_row_major() {
                return 0;
            }
            let leaps = self.folds.iter().flat_map(|folds| folds.strides[number]);
            let steps = leaps.fold(own.sides[1], |all, stride| all | stride);
            let is_whole = |len: usize| {
                steps.is_multiple_of(len) && own.is_aligned_to(len * own.element().size())
            };
            [RUN as u8, 2].into_iter().find(|&len| is_whole(len.into())).unwrap_or(1)
        };
        let scaling = |scales: Option<&RawBuffer>| match scales.map(RawBuffer::len) {
            None => Scaling::None,
            Some(1) => Scaling::Same,
            Some(_) => Scaling::Each,
        };
        Finish {
            element: self.d.element(),
            sum: self.sum,
            whole_runs: whole_runs(&self.d, 0),
            is_folded: self.is_folded(),
            is_independent: self.is_independent,
            addend: self.addend.map(|(_, c)| whole_runs(&c, 1)),
            scalings: self.scales.map(scaling),
            function: self.epilogue.map(|epilogue| epilogue.function),
            operand: self.operand().map(|own| (own.element(), whole_runs(&own, 2))),
        }
    }

    /// Checks all but the factors, and returns the addresses that D spans.
    pub fn check(&self, device: &Device) -> Result<Addresses> {
        let (d, sum) = (&self.d, self.sum);
        let written = d.checked("D")?;
        self.check_numbers(device, "D")?;
        require!(
            d.is_empty() || d.has_distinct_places(),
            "the rows, columns or matrices of D overlap"
        );
        let c = self.addend.map(|(_, c)| c);
        for (name, input) in [("C", c), ("the epilogue's operand", self.operand())] {
            let Some(input) = input else { continue };
            let ([m, n], [rows, columns]) = (d.sides, input.sides);
            require!(input.sides == d.sides, "D is {m}×{n}, but {name} is {rows}×{columns}");
            if input.coincides(d) {
                input.checked(name)?;
            } else {
                self.check_input(name, &input, &written)?;
            }
        }
        for ((scales, side), name) in self.scales.iter().zip(d.sides).zip(["A", "B"]) {
            let Some(scales) = scales else { continue };
            require!(sum == ElementType::F32, "only products that sum in f32 take scales");
            let suits = scales.element() == sum && [1, side].contains(&scales.len());
            require!(suits, "the scales of {name} are 1 or {side} of f32, not {scales:?}");
            require!(
                !scales.addresses(scales.len()).overlaps(&written),
                "D overlaps the scales of {name}"
            );
        }
        Ok(written)
    }

    /// Checks the types, alpha and beta. Messages call D by that `name`.
    pub fn check_numbers(&self, device: &Device, name: &str) -> Result {
        let ((beta, c), sum) = (self.addend.unwrap_or((0.0, self.d)), self.sum);
        let (ours, theirs) = (self.d.element(), c.element());
        device.check_type(ours)?;
        for (name, factor) in [("alpha", self.alpha), ("beta", beta)] {
            let suits = sum.is_float() || f64::from(factor as i32) == factor;
            require!(suits, "{name} of an integer product is an i32, not {factor}");
        }
        require!(ours == theirs, "{name} holds {ours}, but C holds {theirs}");
        let operand = self.operand().unwrap_or(self.d).element();
        require!(operand.is_number(), "the epilogue's operand cannot hold {operand}");
        let value = self.epilogue.map_or(sum, |epilogue| epilogue.value);
        require!(value == sum, "the sums are {sum}, but the epilogue works on {value}");
        Ok(())
    }

    pub fn check_input(&self, name: &str, input: &Matrix, written: &Addresses) -> Result {
        let (count, wanted) = (input.count, self.d.count);
        require!([1, wanted].contains(&count), "D is a batch of {wanted}, but {name} of {count}");
        require!(!input.checked(name)?.overlaps(written), "D overlaps {name}");
        Ok(())
    }

    fn bits(&self, factor: f64) -> u64 {
        match self.sum {
            ElementType::F64 => factor.to_bits(),
            ElementType::F32 => (factor as f32).to_bits().into(),
            _ => (factor as i32).cast_unsigned().into(),
        }
    }
}

impl<'a> Argument<'a, &'static mut OutputExpand> for &Target<'a> {
    fn push(self, arguments: &mut Arguments<'a>) {
        let (beta, operand) = (self.addend.map_or(0.0, |(beta, _)| beta), self.operand());
        let views = [Some(&self.d), self.addend.as_ref().map(|(_, c)| c), operand.as_ref()];
        for (number, view) in views.into_iter().enumerate() {
            let Some(view) = view else { continue };
            arguments.buffer(view.items);
            arguments.scalars(&[
                view.strides[0] as u64,
                view.strides[1] as u64,
                view.batch_stride as u64,
            ]);
            if let Some(Folds { height, width, span, strides }) = self.folds {
                [span, height].into_iter().for_each(|len| DividesBy(len as u32).push_to(arguments));
                let [image, y] = strides[number];
                [width, image, y].into_iter().for_each(|word| arguments.scalar(word as u64));
            }
        }
        self.scales.iter().flatten().for_each(|scales| arguments.buffer(scales));
        let [rows, columns] = self.d.sides.map(|side| side as u64);
        arguments.scalars(&[self.bits(self.alpha), self.bits(beta), rows, columns]);
    }
}
