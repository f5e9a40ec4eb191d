//! The arrays and numbers of one case.

use crate::products::{Factors, Layout, Stored};
use warpsmith::kernel::tensor_cores;
use warpsmith::{ElementType, Error, Matrix, RawBuffer, Result, require};
use warpsmith_harness::{Case, HostArray, Input, Setup};
use warpsmith_peers::cublas::Product;

#[derive(Clone)]
pub(super) struct Arrays {
    pub a: Stored,
    pub b: Stored,
    /// A user's may be one matrix for the whole batch, or one row for all.
    pub c: Option<Stored>,
    pub d: RawBuffer,
    pub d_layout: Layout,
    pub alpha: f64,
    pub beta: f64,
    pub is_in_place: bool,
    pub allows_tf32: bool,
    pub scales: Option<[Input; 2]>,
    pub bias: Option<Input>,
    pub has_relu: bool,
}

/// A user's array as a batch, rows and columns. As in NumPy, a vector is a row of A or a column of B.
fn sides_of(array: &HostArray, is_second: bool) -> Result<(&[usize], [usize; 2])> {
    match array.shape() {
        [] => Err(Error::InvalidArgument(
            "a factor is a vector, a matrix or a batch, not one number".into(),
        )),
        &[len] => Ok((&[], if is_second { [len, 1] } else { [1, len] })),
        [batch @ .., rows, columns] => Ok((batch, [*rows, *columns])),
    }
}

/// The shape of the product of a user's arrays.
fn result_shape(a: &HostArray, b: &HostArray) -> Result<Vec<usize>> {
    let ((of_a, [m, k]), (of_b, [depth, n])) = (sides_of(a, false)?, sides_of(b, true)?);
    require!(k == depth, "A is {a:?} and B is {b:?}, so A has {k} columns but B has {depth} rows");
    let agree = of_a == of_b || of_a.is_empty() || of_b.is_empty();
    require!(agree, "A is a batch of {of_a:?}, but B of {of_b:?}");
    let sides = [(a, m), (b, n)].into_iter().filter(|(own, _)| own.shape().len() > 1);
    Ok(of_a.max(of_b).iter().copied().chain(sides.map(|(_, side)| side)).collect())
}

pub(super) fn axes_of(a: &HostArray, b: &HostArray, c: Option<&HostArray>) -> Result<String> {
    let shape = result_shape(a, b)?;
    let ((of_a, [m, k]), (of_b, [_, n])) = (sides_of(a, false)?, sides_of(b, true)?);
    let shared = if of_a == of_b {
        "none"
    } else if of_a.is_empty() {
        "a"
    } else {
        "b"
    };
    let (batch, element, other) =
        (of_a.max(of_b).iter().product::<usize>(), a.element(), b.element());
    let mut axes = format!(
        "m={m} n={n} k={k} batch={batch} shared={shared} type={element} layouts=rrr padding=0"
    );
    if other != element {
        axes += &format!(" b_type={other}");
    }
    if let Some(c) = c {
        let fits = c.shape() == shape || c.shape() == [m, n] || c.shape() == [n];
        require!(
            fits,
            "the product has the shape {shape:?}, so C has that, [{m}, {n}] or [{n}], but it is {c:?}"
        );
        axes += &format!(" out_type={}", c.element());
    }
    Ok(axes)
}

fn default_output(factor: ElementType) -> ElementType {
    match factor {
        ElementType::I8 => ElementType::I32,
        ElementType::E4M3 | ElementType::E5M2 => ElementType::BF16,
        other => other,
    }
}

impl Arrays {
    pub fn new(case: &Case, setup: &mut Setup) -> Result<Self> {
        let (m, n, k, batch) =
            (case.count("m")?, case.count("n")?, case.count("k")?, case.count("batch")?);
        let (majors, padding) = (case.word("layouts")?.as_bytes(), case.count("padding")?);
        let layout = |number: usize, name: &str, sides: [usize; 2]| {
            let count = if case.is("shared", name) { 1 } else { batch };
            let (axis, is_row_major) = (["lda", "ldb", "ldc"][number], majors[number] == b'r');
            let line = sides[usize::from(is_row_major)];
            let leading = case.count(axis).unwrap_or(line.saturating_add(padding));
            require!(leading >= line, "{axis} is {leading}, but a line has {line} items");
            Ok(Layout { count, sides, is_row_major, padding: leading - line })
        };
        let element = case.element("type")?;
        let output = case.element("out_type").unwrap_or(default_output(element));
        let (given_c, d_layout) = (setup.given("c"), layout(2, "d", [m, n])?);
        let beta = case.real("beta").unwrap_or(f64::from(u8::from(given_c.is_some())));
        let users = setup.given("a").zip(setup.given("b"));
        if users.is_some() {
            require!(beta == 0.0 || given_c.is_some(), "--beta needs C, as a third input");
            let generates = !case.is("scales", "none") || case.is("epilogue", "bias_relu");
            require!(
                !generates,
                "scales and biases are only generated; give a bias as C, and a scale as --alpha"
            );
        }

        let mut stored = |name, element, layout: Layout| {
            setup.random(name, element, &layout.shape()).map(|input| Stored { input, layout })
        };
        let a = stored("a", element, layout(0, "a", [m, k])?)?;
        let b = stored("b", case.element("b_type").unwrap_or(element), layout(1, "b", [k, n])?)?;
        let c_layout = match given_c.map(|c| c.len()) {
            Some(len) if len == batch * m * n => d_layout,
            Some(len) => Layout { count: 1, sides: [if len == n { 1 } else { m }, n], ..d_layout },
            None => d_layout,
        };
        let c = (beta != 0.0).then(|| stored("c", output, c_layout)).transpose()?;
        let mut vector = |name, element, len| setup.random(name, element, &[len]);
        let [rows, columns] = if case.is("scales", "each") { [m, n] } else { [1, 1] };
        let scales = || {
            Ok([
                vector("a_scales", ElementType::F32, rows)?,
                vector("b_scales", ElementType::F32, columns)?,
            ])
        };
        let scales = (!case.is("scales", "none")).then(scales).transpose()?;
        let bias =
            case.is("epilogue", "bias_relu").then(|| vector("bias", output, n)).transpose()?;

        let is_in_place = case.is("in_place", "yes");
        let whole_c = c.as_ref().filter(|c| c.layout.shape() == d_layout.shape());
        require!(
            !is_in_place || whole_c.is_some(),
            "work in place needs a beta, and a C of D's shape"
        );
        let shape = users.map_or(Ok(d_layout.shape().to_vec()), |(a, b)| result_shape(a, b))?;
        let d = match whole_c.filter(|_| is_in_place) {
            Some(c) => setup.in_place("d", &c.input),
            None => setup.output("d", output, &shape),
        }?;
        let (alpha, allows_tf32, has_relu) =
            (case.real("alpha")?, case.is("tf32", "yes"), !case.is("epilogue", "none"));
        Ok(Self {
            a,
            b,
            c,
            d,
            d_layout,
            alpha,
            beta,
            is_in_place,
            allows_tf32,
            scales,
            bias,
            has_relu,
        })
    }

    pub fn types(&self) -> tensor_cores::Factors {
        tensor_cores::Factors([&self.a, &self.b].map(|factor| factor.input.buffer.element()))
    }

    pub fn factors(&self) -> Factors {
        Factors { both: [self.a.clone(), self.b.transposed()], count: self.d_layout.count }
    }

    pub fn results(&self) -> usize {
        self.d_layout.count * self.d_layout.sides[0] * self.d_layout.sides[1]
    }

    pub fn bytes(&self) -> usize {
        let inputs = [Some(&self.a), Some(&self.b), self.c.as_ref()].into_iter().flatten();
        self.d.size() + inputs.map(|own| own.input.buffer.size()).sum::<usize>()
    }

    pub fn c_matrix<'a>(&self, c: &'a Stored) -> Matrix<'a> {
        let [m, n] = self.d_layout.sides;
        if c.layout.sides[0] == m {
            c.matrix()
        } else {
            Matrix::row_major(&c.input.buffer, m, n).leading(0)
        }
    }

    /// `None` where cuBLASLt cannot be given the same arrays.
    pub fn for_cublas(&self) -> Option<Product> {
        let operand = |own: &Stored| own.layout.for_cublas(&own.input.buffer);
        let repeats_c = self.c.as_ref().is_some_and(|c| c.layout.sides != self.d_layout.sides);
        (!repeats_c && self.factors().multiply_adds() != 0).then(|| Product {
            c: self.c.as_ref().filter(|_| !self.is_in_place).map(operand),
            alpha: self.alpha,
            beta: self.beta,
            count: self.d_layout.count,
            allows_tf32: self.allows_tf32 && self.types().0[0] == ElementType::F32,
            scales: self.scales.clone().map(|both| both.map(|scales| scales.buffer)),
            bias: self.bias.clone().map(|bias| bias.buffer),
            has_relu: self.has_relu,
            ..Product::new(operand(&self.a), operand(&self.b), self.d_layout.for_cublas(&self.d))
        })
    }
}
