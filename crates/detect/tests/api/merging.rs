use crate::cases;
use crate::folder::Folder;

#[test]
fn files_merge_as_in_compose() {
    for case in cases::all() {
        let folder = Folder::with(&[]);
        case.files.iter().for_each(|(name, text)| folder.write(name, text));
        let project = folder.loader().load().unwrap_or_else(|e| panic!("{}: {e}", case.name));
        assert_eq!(project.problems, [], "{}", case.name);
        let attributes = serde_json::to_string(&project.services["app"].attributes).unwrap();
        case.check(&folder.redact(attributes));
    }
}

#[test]
fn later_pools_replace_earlier_ones_and_merge_by_subnet() {
    let folder = Folder::with(&[
        (
            "compose.yaml",
            "networks: {n: {ipam: {config: [{subnet: 10.1.0.0/24, gateway: 10.1.0.9}]}},
                        m: {ipam: {config: [{subnet: 10.2.0.0/24, gateway: 10.2.0.9}]}}}",
        ),
        (
            "compose.override.yaml",
            "networks: {n: {ipam: {config: [{subnet: 10.1.0.0/24, ip_range: 10.1.0.0/25}]}},
                        m: {ipam: {config: [{subnet: 10.3.0.0/24}]}}}",
        ),
    ]);
    let networks = folder.loader().load().unwrap().networks;
    let ([same], [other]) = (&networks["n"].ipam[..], &networks["m"].ipam[..]) else { panic!() };
    assert_eq!(same.gateway.as_deref(), Some("10.1.0.9"));
    assert_eq!(same.ip_range.as_deref(), Some("10.1.0.0/25"));
    assert_eq!((other.subnet.as_deref(), &other.gateway), (Some("10.3.0.0/24"), &None));
}
