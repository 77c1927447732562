# An HTTP server on the port that it is given, with a process for each connection.
#
# It answers with its sandbox, its own id and that of the connection, and the request's head. A query
# is sent back as a header. After an upgrade, or a chunked request's head, it echoes every byte.
use IO::Socket::INET;
$SIG{CHLD} = 'IGNORE';
my $server = IO::Socket::INET->new(LocalAddr => "127.0.0.1:$ARGV[0]", Listen => 128, ReuseAddr => 1)
    or die "cannot listen: $!";
my $id = $$;
while (1) {
    my $client = $server->accept or next;
    next if fork;
    close $server;
    while (1) {
        my $head = '';
        sysread($client, $head, 1, length $head) or exit until $head =~ /\r\n\r\n\z/;
        if ($head =~ /^(upgrade: echo|transfer-encoding: chunked)/mi) {
            my $status = $1 eq 'upgrade: echo' ? "101 OK\r\nConnection: upgrade" : '200 OK';
            print $client "HTTP/1.1 $status\r\n$1\r\n\r\n";
            print $client $_ while sysread $client, $_, 65536;
            exit;
        }
        my $extra = $head =~ /\A\S+ \S*?\?(\S+)/ ? "$1\r\n" : '';
        $extra =~ s/%(..)/chr hex $1/ge;
        my $body = "$ENV{BERTH_SANDBOX} $id $$\n$head";
        print $client "HTTP/1.1 200 OK\r\n${extra}Content-Length: ", length $body, "\r\n\r\n$body";
    }
}
