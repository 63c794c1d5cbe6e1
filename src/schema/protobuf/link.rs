//! Joins a set of files into a pool of descriptors.

use std::collections::HashMap;

use prost_reflect::DescriptorPool;
use prost_reflect::prost_types::{FileDescriptorProto, SourceCodeInfo};

use super::mend;
use crate::schema::SchemaError;
use crate::schema::limits::NameBudget;

/// prost-reflect reads a file's imports again for each file that imports it.
const MAX_IMPORTS: usize = 50_000;

/// `files` have distinct names, and include all that they import.
pub(super) fn link(mut files: Vec<FileDescriptorProto>) -> Result<DescriptorPool, SchemaError> {
    let mut budget = NameBudget::default();
    // Kept from prost-reflect, which would hold on to them, and search them for each of its errors.
    let mut positions = HashMap::new();
    for file in &mut files {
        mend::file(file, &mut budget).map_err(|error| error.in_file(file.name()))?;
        positions.extend(file.source_code_info.take().map(|info| (file.name().to_owned(), info)));
    }
    import_directly(&mut files, &mut budget)?;
    let mut pool = DescriptorPool::new();
    pool.add_file_descriptor_protos(files).map_err(|error| SchemaError {
        file: error.file().map(str::to_owned),
        line: error.file().zip(error.path()).and_then(|(file, path)| line_of(positions.get(file), path)),
        ..SchemaError::new(&error)
    })?;
    pool.all_messages().try_for_each(|message| mend::check_map_entry(&message))?;
    Ok(pool)
}

/// The line of the part of a file's descriptor at `path`.
pub(super) fn line_of(positions: Option<&SourceCodeInfo>, path: &[i32]) -> Option<usize> {
    let location = positions?.location.iter().find(|location| location.path == path)?;
    Some(usize::try_from(*location.span.first()?).ok()? + 1)
}

/// Has each file import all that it sees, since prost-reflect follows only one `import public`.
fn import_directly(files: &mut [FileDescriptorProto], budget: &mut NameBudget) -> Result<(), SchemaError> {
    let names: Vec<String> = files.iter().map(|file| file.name().into()).collect();
    let ids: HashMap<&str, usize> = names.iter().map(String::as_str).zip(0..).collect();
    let imports_of =
        |file: &FileDescriptorProto| file.dependency.iter().map(|name| ids[name.as_str()]).collect();
    let imports: Vec<Vec<usize>> = files.iter().map(imports_of).collect();
    let order = imports_first(&imports)
        .map_err(|id| SchemaError::new("the imports form a cycle").in_file(&names[id]))?;
    let mut exports = vec![vec![false; files.len()]; files.len()];
    for id in order {
        let public = std::mem::take(&mut files[id].public_dependency);
        let public = public.into_iter().filter_map(|index| imports[id].get(index as usize).copied());
        let visible = union(&exports, imports[id].iter().copied());
        exports[id] = union(&exports, public);
        exports[id][id] = true;
        files[id].dependency.clear();
        for (name, _) in names.iter().zip(visible).filter(|&(_, visible)| visible) {
            budget.spend(name.len())?;
            files[id].dependency.push(name.clone());
        }
    }
    if files.iter().map(|file| file.dependency.len()).sum::<usize>() > MAX_IMPORTS {
        return Err(SchemaError::new(format!("the files have more than {MAX_IMPORTS} imports in all")));
    }
    Ok(())
}

fn union(sets: &[Vec<bool>], chosen: impl Iterator<Item = usize>) -> Vec<bool> {
    let mut union = vec![false; sets.len()];
    for id in chosen {
        union.iter_mut().zip(&sets[id]).for_each(|(any, &this)| *any |= this);
    }
    union
}

/// Each file after those that it imports, or else a file that a cycle holds up.
fn imports_first(imports: &[Vec<usize>]) -> Result<Vec<usize>, usize> {
    let mut order = Vec::new();
    let mut placed = vec![false; imports.len()];
    let mut waiting: Vec<_> = imports.iter().map(|imports| imports.iter().peekable()).enumerate().collect();
    while let Some(&(first, _)) = waiting.first() {
        let ready = waiting.iter_mut().position(|(_, unmet)| {
            while unmet.next_if(|&&id| placed[id]).is_some() {}
            unmet.peek().is_none()
        });
        let (id, _) = waiting.swap_remove(ready.ok_or(first)?);
        placed[id] = true;
        order.push(id);
    }
    Ok(order)
}
